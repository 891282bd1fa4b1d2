// Prints an operation's formulas as CUDA, and packs the argument that the printed code reads.
//
// Numbers that are the same at every point are arguments, not text. So a parameter scan reuses its
// kernels, and functions of time alone are worked out once, on the host.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "kernels/cuda/device/arguments.cuh"
#include "kernels/formula/program.hpp"
#include "kernels/operations.hpp"

namespace quench::cuda {

class FormulaPrinter {
 public:
  FormulaPrinter(std::span<const formula::Expr> roots, std::vector<ArrayType> arrays,
                 std::span<const int> stored_slots, Precision arithmetic);

  // Declares the types Real and Args.
  [[nodiscard]] std::string declarations() const;

  // Statements that work out `count` roots from `first`, given `args`, `point` and `carried`.
  [[nodiscard]] std::string statements(std::size_t first, std::size_t count) const;

  // A root's value, after its statements.
  [[nodiscard]] std::string value(std::size_t root) const;

  // A statement that stores the given parts at `point`.
  [[nodiscard]] std::string store(int slot, const std::string& re, const std::string& im) const;

  // The bytes of Args for this launch; valid until the next call. Fills in the header's block.
  const void* pack(device::LaunchHeader header, const Launch& launch);

 private:
  void choose_uniform_arguments();
  [[nodiscard]] std::string element(int slot) const;
  [[nodiscard]] std::string expression(int instruction) const;

  formula::Program program_;
  formula::UniformValues uniform_values_;
  std::vector<ArrayType> arrays_;
  Precision arithmetic_;
  std::map<int, int> array_places_;    // slot to place in Args
  std::map<int, int> uniform_places_;  // instruction to place in Args
  std::vector<std::uint64_t> packed_;
};

std::string type_name(Precision precision);

}  // namespace quench::cuda
