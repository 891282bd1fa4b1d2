#include "kernels/cuda/codegen/formula_printer.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <numeric>
#include <set>
#include <utility>

namespace quench::cuda {

using formula::Instruction;

namespace {

// Together with the arrays, this many uniform values keep Args below the 4 KB that every card
// accepts.
constexpr std::size_t kMaxUniformArguments = 256;

constexpr std::size_t words(std::size_t bytes) { return bytes / sizeof(std::uint64_t); }

std::size_t array_size(std::size_t items) { return std::max<std::size_t>(items, 1); }

}  // namespace

std::string type_name(Precision precision) {
  return precision == Precision::kDouble ? "double" : "float";
}

std::string element_type(const ArrayType& type) {
  return type.complex ? "Complex<" + type_name(type.precision) + ">" : type_name(type.precision);
}

FormulaPrinter::FormulaPrinter(std::span<const Expr> roots, std::vector<ArrayType> arrays,
                               std::span<const int> stored_slots, Precision arithmetic,
                               Multiplicity multiplicity, Contraction contraction)
    : program_(roots),
      uniform_values_(program_),
      arrays_(std::move(arrays)),
      arithmetic_(arithmetic),
      multiplicity_(multiplicity),
      contraction_(contraction) {
  check_members(roots, members());
  for (const int slot : stored_slots) array_places_.try_emplace(slot, array_places_.size());
  for (const Instruction& instruction : program_.instructions) {
    if (instruction.op == Op::kLoad)
      array_places_.try_emplace(static_cast<int>(instruction.leaf.id), array_places_.size());
  }
  choose_uniform_arguments();
  find_unrounded();
  for (const Instruction& instruction : program_.instructions) {
    const TablePointer& table = instruction.leaf.table;
    const bool on_host = instruction.uses.uniform() && uniforms_on_host_;
    if (table && !on_host && std::ranges::count(tables_, table) == 0) tables_.push_back(table);
  }
  packed_.resize(words(sizeof(device::LaunchHeader)) +
                 words(sizeof(device::ArrayArgument)) * array_size(array_places_.size()) +
                 uniform_count());
}

// The arguments are the uniform values that per-point code reads, and the keys of draws. If they
// are too many, the kernel gets only the scalars and works the rest out itself.
void FormulaPrinter::choose_uniform_arguments() {
  const std::vector<Instruction>& all = program_.instructions;
  const auto pass_if_uniform = [&](int i) {
    if (all[i].uses.uniform()) uniform_places_.try_emplace(i, uniform_places_.size());
  };
  for (const Instruction& instruction : all) {
    if (instruction.uses.uniform()) continue;
    if (instruction.op == Op::kDraw && !formula::Key::of(instruction.leaf).is_per_member())
      key_places_.try_emplace(instruction.leaf.id, key_places_.size());
    std::ranges::for_each(instruction.arguments(), pass_if_uniform);
  }
  std::ranges::for_each(program_.results, pass_if_uniform);
  uniforms_on_host_ = uniform_count() <= kMaxUniformArguments;
  if (uniforms_on_host_) return;
  uniform_places_.clear();
  key_places_.clear();
  for (int i = 0; i < std::ssize(all); ++i) {
    if (all[i].op == Op::kScalar) pass_if_uniform(i);
  }
}

// A run alone has the host work out a function of time, such as cos(omega t), in double. So where
// each member has its own omega, the kernel does that in double too.
void FormulaPrinter::find_unrounded() {
  unrounded_.resize(program_.instructions.size());
  if (arithmetic_ == Precision::kDouble) return;
  for (int i = static_cast<int>(unrounded_.size()) - 1; i >= 0; --i) {
    const Instruction& instruction = program_.instructions[i];
    if (instruction.uses.members && instruction.uses.uniform_in_space()) unrounded_[i] = true;
    if (!unrounded_[i] || uniform_places_.contains(i)) continue;
    for (const int argument : instruction.arguments()) unrounded_[argument] = true;
  }
}

const char* FormulaPrinter::type_of(int instruction) const {
  return unrounded_[instruction] ? "double" : "Real";
}

std::size_t FormulaPrinter::first_count() const {
  return uniform_places_.size() + key_places_.size() + tables_.size();
}

std::size_t FormulaPrinter::uniform_count() const {
  return array_size(first_count() + (has_counts() ? kCounts + array_places_.size() : 0));
}

std::string FormulaPrinter::count(Count which) const {
  return fmt::format("args.uniforms[{}].{}", first_count() + which,
                     which == kRepetitions ? "repetitions" : "members");
}

std::string FormulaPrinter::declarations() const {
  return fmt::format("using Real = {};\nusing Args = Arguments<Real, {}, {}>;\n",
                     type_name(arithmetic_), array_size(array_places_.size()), uniform_count());
}

std::string FormulaPrinter::first_array(int slot) const {
  return fmt::format("args.arrays[{}]", array_places_.at(slot));
}

std::string FormulaPrinter::array(int slot) const {
  if (!has_members()) return first_array(slot);
  return fmt::format("of_member<{}>({}, args.uniforms[{}].member_stride, member)",
                     element_type(arrays_.at(slot)), first_array(slot),
                     first_count() + kCounts + array_places_.at(slot));
}

std::string FormulaPrinter::element(int slot, const formula::Offset& offset) const {
  const ArrayType& type = arrays_.at(slot);
  return fmt::format("point.template in<{}, {}, {}, {}>({}, {})", element_type(type), type.axes,
                     type.finer, type.coarser, array(slot), fmt::join(offset, ", "));
}

// The variable that holds a loaded element. The name has the array's place in Args and not its
// slot, so that the same work on another field is the same kernel.
std::string FormulaPrinter::element_name(const formula::Leaf& leaf) const {
  constexpr int kBias = 100;  // keeps minus signs out of the name
  const auto [dx, dy, dz] = leaf.offset;
  return fmt::format("a{}_{}{}{}", array_places_.at(static_cast<int>(leaf.id)), kBias + dx,
                     kBias + dy, kBias + dz);
}

std::string FormulaPrinter::table(const TablePointer& which) const {
  std::size_t number = 0;
  Index entries_before = 0;
  for (; tables_.at(number) != which; ++number) entries_before += tables_[number]->cached_entries();
  return fmt::format("args.uniforms[{}].table, {}",
                     uniform_places_.size() + key_places_.size() + number, entries_before);
}

std::string FormulaPrinter::entry(const TablePointer& of, const std::string& place) const {
  return fmt::format("point.entry({}, {}, {}, {})", table(of), place, of->cached_entries(),
                     of->values.size());
}

std::string FormulaPrinter::key_of(const formula::Leaf& draw) const {
  if (formula::Key::of(draw).is_per_member())
    return fmt::format("point_math::bit_cast<point_math::Word>({})", entry(draw.table, "member"));
  if (!key_places_.contains(draw.id)) return fmt::format("{}ULL", draw.id);
  return fmt::format("args.uniforms[{}].key", uniform_places_.size() + key_places_.at(draw.id));
}

std::optional<std::string> FormulaPrinter::contracted(int instruction) const {
  const Instruction& sum = program_.instructions[instruction];
  if (contraction_ == Contraction::kForbidden || (sum.op != Op::kAdd && sum.op != Op::kSubtract))
    return std::nullopt;
  const std::array<std::string_view, 2> signs{"", sum.op == Op::kSubtract ? "-" : ""};
  for (const int side : {1, 0}) {
    const Instruction& product = program_.instructions[sum.operands[side]];
    if (product.op != Op::kMultiply || product.uses.uniform()) continue;
    // Leave a product unfused if it is constant along an axis of the sum, because a thread's points
    // can then often share it.
    if (product.uses.axes != sum.uses.axes) continue;
    return fmt::format("point_math::Fma::of<{}>({}v{}, v{}, {}v{})", type_of(instruction),
                       signs[side], product.operands[0], product.operands[1], signs[1 - side],
                       sum.operands[1 - side]);
  }
  return std::nullopt;
}

std::string FormulaPrinter::expression(int instruction) const {
  if (const auto place = uniform_places_.find(instruction); place != uniform_places_.end()) {
    return fmt::format("args.uniforms[{}].{}", place->second,
                       unrounded_[instruction] ? "unrounded" : "value");
  }
  const Instruction& self = program_.instructions[instruction];
  const formula::Leaf& leaf = self.leaf;
  const std::string arguments = fmt::format("v{}", fmt::join(self.arguments(), ", v"));
  const char* const part = leaf.re_or_im == 0 ? ".re" : ".im";
  if (std::optional<std::string> text = contracted(instruction)) return *text;
  switch (self.op) {
    case Op::kConstant:
      return fmt::format("point_math::bit_cast<double>({:#x}ULL)",
                         std::bit_cast<std::uint64_t>(leaf.constant));
    case Op::kDraw: return fmt::format("point_math::uniform_draw({}, {})", key_of(leaf), arguments);
    case Op::kLookup:
      return entry(leaf.table, fmt::format("table_index<{}>({})",
                                           fmt::join(leaf.table->shape, ", "), arguments));
    case Op::kDecode:
      return entry(leaf.table, fmt::format("point_math::bit_field({}, {}, {})", arguments, leaf.id,
                                           leaf.table->values.size()));
    case Op::kIndex: return fmt::format("point.index(args.header, {})", leaf.id);
    case Op::kMember: return has_members() ? "member" : "0";
    case Op::kEdge:
      return fmt::format("point.on_edge(args.header, {}, {})", leaf.id,
                         static_cast<Index>(leaf.constant));
    case Op::kCarried: return fmt::format("carried{}{}", leaf.id, part);
    case Op::kLoad: return element_name(leaf) + (arrays_.at(leaf.id).complex ? part : "");
    default:
      return fmt::format("point_math::{}::of<{}>({})", info(self.op).name, type_of(instruction),
                         arguments);
  }
}

// The instructions that the roots need, in the order in which to print them. Uniform values and
// leaves come first, so that they do not break up the guarded runs.
std::vector<int> FormulaPrinter::needed_for(std::span<const std::size_t> roots) const {
  const std::vector<Instruction>& all = program_.instructions;
  std::vector<bool> needed(all.size());
  for (const std::size_t root : roots) needed[program_.results.at(root)] = true;
  std::vector<int> order;
  for (int i = static_cast<int>(needed.size()) - 1; i >= 0; --i) {
    if (!needed[i]) continue;
    order.push_back(i);
    if (uniform_places_.contains(i)) continue;
    for (const int argument : all[i].arguments()) needed[argument] = true;
  }
  std::ranges::sort(order, {}, [&](int i) {
    return std::pair(!all[i].uses.uniform() && !all[i].arguments().empty(), i);
  });
  return order;
}

std::string FormulaPrinter::statements(std::size_t first, std::size_t count,
                                       const Source& source) const {
  std::vector<std::size_t> roots(count);
  std::iota(roots.begin(), roots.end(), first);
  return statements(roots, source);
}

std::string FormulaPrinter::statements(std::span<const std::size_t> roots,
                                       const Source& source) const {
  std::string text;
  std::set<std::string> loaded;
  std::string guarded;  // the statements that are waiting for their `if`
  int guard = Instruction::kUnguarded;
  for (const int i : needed_for(roots)) {
    const Instruction& instruction = program_.instructions[i];
    if (instruction.guard != guard && !guarded.empty()) {
      text += fmt::format("  if (v{} != 0) {{\n{}  }}\n", guard, std::exchange(guarded, ""));
    }
    guard = instruction.guard;
    if (guard != Instruction::kUnguarded) {
      text += fmt::format("  {} v{} = 0;\n", type_of(i), i);
      guarded += fmt::format("    v{} = {};\n", i, expression(i));
      continue;
    }
    const bool reads = instruction.op == Op::kLoad || instruction.op == Op::kTemporary;
    const std::string held = reads && source ? source(instruction) : "";
    // Load whole elements, because the compiler does not join the loads of two parts into a wide
    // one.
    if (reads && held.empty() && loaded.insert(element_name(instruction.leaf)).second) {
      text += fmt::format("  const auto {} = {};\n", element_name(instruction.leaf),
                          element(static_cast<int>(instruction.leaf.id), instruction.leaf.offset));
    }
    // A value that a stencil holds keeps its array's type, in which it is cheaper as a table index.
    text += held.empty() ? fmt::format("  const {} v{} = {};\n", type_of(i), i, expression(i))
                         : fmt::format("  const auto v{} = {};\n", i, held);
  }
  return text;
}

std::string FormulaPrinter::value(std::size_t root) const {
  const int result = program_.results.at(root);
  return unrounded_[result] ? fmt::format("Real(v{})", result) : fmt::format("v{}", result);
}

std::string FormulaPrinter::store(int slot, const std::string& re, const std::string& im) const {
  const std::string real = type_name(arrays_.at(slot).precision);
  return arrays_[slot].complex
             ? fmt::format("  {} = {{{}({}), {}({})}};\n", element(slot, {}), real, re, real, im)
             : fmt::format("  {} = {}({});\n", element(slot, {}), real, re);
}

std::span<const std::uint64_t> FormulaPrinter::pack(
    device::LaunchHeader header, const Launch& launch,
    std::span<const std::shared_ptr<std::byte>> tables, Index first_member) {
  for (int axis = 0; axis < kAxes; ++axis) {
    header.first[axis] = static_cast<int>(launch.block.first[axis]);
    header.count[axis] = static_cast<int>(launch.block.count[axis]);
    header.step[axis] = static_cast<int>(launch.block.step[axis]);
    header.readable_first[axis] = static_cast<int>(launch.readable.first[axis]);
    header.periods[axis] = launch.wraps & axis_bit(axis) ? header.count[axis] : 0;
    header.readable_count[axis] = static_cast<int>(launch.readable.count[axis]);
  }
  std::memcpy(packed_.data(), &header, sizeof header);

  std::uint64_t* const arrays = packed_.data() + words(sizeof header);
  for (const auto& [slot, place] : array_places_) {
    const View& view = launch.arrays[slot];
    const device::ArrayArgument array{view.data, {view.stride[0], view.stride[1], view.stride[2]}};
    std::memcpy(arrays + place * words(sizeof array), &array, sizeof array);
  }

  std::uint64_t* const uniforms = &packed_[packed_.size() - uniform_count()];
  uniform_values_.update(launch.scalars);
  for (const auto& [instruction, place] : uniform_places_) {
    const double value = uniform_values_[instruction];
    uniforms[place] = arithmetic_ == Precision::kDouble || unrounded_[instruction]
                          ? std::bit_cast<std::uint64_t>(value)
                          : std::bit_cast<std::uint32_t>(static_cast<float>(value));
  }
  std::uint64_t* const keys = uniforms + uniform_places_.size();
  for (const auto& [key, place] : key_places_) keys[place] = key;
  std::ranges::transform(tables, keys + key_places_.size(), [](const auto& table) {
    return std::bit_cast<std::uint64_t>(table.get());
  });
  if (has_counts()) {
    std::uint64_t* const counts = uniforms + first_count();
    counts[kMembers] = members();
    counts[kFirstMember] = first_member;
    counts[kRepetitions] = launch.repetitions;
    for (const auto& [slot, place] : array_places_)
      counts[kCounts + place] = launch.arrays[slot].member_stride;
  }
  return packed_;
}

}  // namespace quench::cuda
