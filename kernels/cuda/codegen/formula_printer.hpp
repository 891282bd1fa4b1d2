// Prints an operation's formulas as CUDA, and packs the argument that the printed code reads.
//
// Numbers that are the same at every point are arguments, not text. So a parameter scan reuses its
// kernels, and functions of time alone are worked out once, on the host.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "kernels/cuda/device/arguments.cuh"
#include "kernels/formula/program.hpp"
#include "kernels/operations.hpp"

namespace quench::cuda {

// Whether a product and the sum that takes it may become one fused multiply-add.
enum class Contraction : std::uint8_t { kAllowed, kForbidden };

// How many times over a kernel does its work: for each member, and perhaps again and again.
struct Multiplicity {
  Index members = 1;
  bool repeats = false;
};

class FormulaPrinter {
 public:
  // Gives the text that reads a load or a temporary from a stencil's own storage. The text is empty
  // for a load that comes straight from global memory.
  using Source = std::function<std::string(const formula::Instruction&)>;
  using TablePointer = std::shared_ptr<const formula::LookupTable>;

  FormulaPrinter(std::span<const Expr> roots, std::vector<ArrayType> arrays,
                 std::span<const int> stored_slots, Precision arithmetic, Multiplicity multiplicity,
                 Contraction contraction = Contraction::kAllowed);

  // Declares the types Real and Args.
  [[nodiscard]] std::string declarations() const;

  // Statements that compute `count` roots from `first` on. They use the variables `args`, `point`,
  // `carried0`, `carried1` and so on, and `member` if there are several.
  [[nodiscard]] std::string statements(std::size_t first, std::size_t count,
                                       const Source& source = {}) const;
  [[nodiscard]] std::string statements(std::span<const std::size_t> roots,
                                       const Source& source) const;

  // The variable that holds a root, after its statements.
  [[nodiscard]] std::string value(std::size_t root) const;

  // The text of the ArrayArgument of a slot that is read or stored: that of `member`, or of the
  // first member.
  [[nodiscard]] std::string array(int slot) const;
  [[nodiscard]] std::string first_array(int slot) const;

  [[nodiscard]] Index members() const { return multiplicity_.members; }
  [[nodiscard]] bool has_members() const { return members() > 1; }
  // Numbers that only a kernel with several members or repetitions is given, and the text of each.
  enum Count : std::uint8_t { kMembers, kFirstMember, kRepetitions, kCounts };
  [[nodiscard]] std::string count(Count which) const;

  // A statement that stores the given parts at `point`.
  [[nodiscard]] std::string store(int slot, const std::string& re, const std::string& im) const;

  // The lookup tables that the kernel reads.
  [[nodiscard]] const std::vector<TablePointer>& tables() const { return tables_; }
  // The text of two arguments: a table's address, and the number of cached entries in the tables
  // before it.
  [[nodiscard]] std::string table(const TablePointer& which) const;

  [[nodiscard]] std::size_t argument_bytes() const { return std::span(packed_).size_bytes(); }

  // Packs Args for one launch, and fills in the header's copy of the Launch. The words are valid
  // until the next call. `tables` has the device's copy of each of tables().
  std::span<const std::uint64_t> pack(device::LaunchHeader header, const Launch& launch,
                                      std::span<const std::shared_ptr<std::byte>> tables,
                                      Index first_member = 0);

 private:
  [[nodiscard]] std::string entry(const TablePointer& of, const std::string& place) const;
  void find_unrounded();
  [[nodiscard]] const char* type_of(int instruction) const;
  void choose_uniform_arguments();
  [[nodiscard]] std::size_t uniform_count() const;
  // The Counts come after the tables in Args::uniforms, and then each array's member stride.
  [[nodiscard]] std::size_t first_count() const;
  [[nodiscard]] bool has_counts() const { return has_members() || multiplicity_.repeats; }
  [[nodiscard]] std::string key_of(const formula::Leaf& draw) const;
  [[nodiscard]] std::string element(int slot, const formula::Offset& offset) const;
  [[nodiscard]] std::string element_name(const formula::Leaf& leaf) const;
  [[nodiscard]] std::optional<std::string> contracted(int instruction) const;
  [[nodiscard]] std::string expression(int instruction) const;
  [[nodiscard]] std::vector<int> needed_for(std::span<const std::size_t> roots) const;

  formula::Program program_;
  formula::UniformValues uniform_values_;
  std::vector<ArrayType> arrays_;
  Precision arithmetic_;
  Multiplicity multiplicity_;
  Contraction contraction_;
  bool uniforms_on_host_ = true;
  std::vector<bool> unrounded_;        // the instructions that are in double although Real is float
  std::map<int, int> array_places_;    // from slot to index in Args::arrays
  std::map<int, int> uniform_places_;  // from instruction to index in Args::uniforms
  std::map<std::uint64_t, int> key_places_;  // the keys of draws, after the uniform values
  std::vector<TablePointer> tables_;         // their addresses come after the keys
  std::vector<std::uint64_t> packed_;
};

std::string type_name(Precision precision);
std::string element_type(const ArrayType& type);

}  // namespace quench::cuda
