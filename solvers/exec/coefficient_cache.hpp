// Parts of formulas that do not change with time, worked out once into arrays where loading them is
// cheaper than evaluating them. Planning needs no device, so `quench check` can count the bytes.
#pragma once

#include <array>
#include <optional>
#include <vector>

#include "solvers/exec/kernel.hpp"
#include "solvers/fields/domain.hpp"

namespace quench {

class CoefficientCache {
 public:
  // Entry i is the argument of this name and that index. Kernels bind the entries by themselves.
  static constexpr std::string_view kName = "cached";

  explicit CoefficientCache(const Mesh& mesh);
  // A cache that leaves every formula as it is, for work that must take no memory.
  static CoefficientCache none(const Mesh& mesh);

  // `value` with its costly static parts replaced by loads.
  Value cached(const Value& value);
  Expr cached(const Expr& expr) { return cached(Value(expr)).re; }

  // A load of the static `expr`, whatever it costs. One that is the same everywhere stays as it is.
  Expr stored(const Expr& expr, Precision precision);

  // A real array that fill() sets to 0, for its owner to work out. It is not in the budget.
  ArrayArg blank();

  // Lets cached() take the memory of that many more real fields.
  void allow_fields(Index count) { budget_ += count * mesh_.field_bytes(kReal); }
  // Raises the cost at which an entry along one axis pays, for kernels that are short of registers.
  void cache_only_costly_lines() { cost_of_line_ = 25; }

  [[nodiscard]] Precision precision() const { return mesh_.precision(); }
  [[nodiscard]] Index bytes() const { return bytes_; }

  // Evaluates the entries, in double, in the halos too. Call it again when a parameter changes,
  // which evaluates only the entries that have one, and compiles and allocates nothing more.
  void fill(Domain& domain, const Bindings& parameters = {});

  [[nodiscard]] std::vector<Layout> layouts() const;
  [[nodiscard]] const View& view(int entry, Layout layout) const {
    return entries_[entry].views[static_cast<int>(layout)];
  }

 private:
  struct Entry {
    Value value;
    ArrayArg arg;
    std::array<View, 2> views{};  // by layout
    bool is_final = false;        // whether it has been filled and has no parameter
  };

  std::optional<Value> try_to_add(const Value& value);
  Value add(const Value& value, const ArrayType& type);
  [[nodiscard]] Index bytes_of(const ArrayType& type, Index members) const;
  // How many arrays an entry has: one for each member, or one that they share.
  [[nodiscard]] Index members_of(const Value& value) const {
    return value.re.uses().members || value.im.uses().members ? mesh_.members() : 1;
  }

  Mesh mesh_;
  bool stores_ = true;
  int cost_of_line_ = 5;  // a load from the nearest hardware cache
  Index budget_;
  Index bytes_ = 0;
  std::vector<Entry> entries_;
  std::vector<Buffer> memory_;
  std::vector<Kernel> fillers_;  // by entry
};

}  // namespace quench
