#include "kernels/cuda/formula_printer.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <set>

namespace quench::cuda {

using formula::Instruction;
using formula::Op;

namespace {

// With the arrays, this keeps Args below the 4 KB that every card accepts.
constexpr std::size_t kMaxUniformArguments = 256;

constexpr std::size_t words(std::size_t bytes) { return bytes / sizeof(std::uint64_t); }

std::string element_type(const ArrayType& type) {
  return type.complex ? "Complex<" + type_name(type.precision) + ">" : type_name(type.precision);
}

template <class Map>
std::size_t array_size(const Map& places) {
  return std::max<std::size_t>(places.size(), 1);
}

}  // namespace

std::string type_name(Precision precision) {
  return precision == Precision::kDouble ? "double" : "float";
}

FormulaPrinter::FormulaPrinter(std::span<const formula::Expr> roots, std::vector<ArrayType> arrays,
                               std::span<const int> stored_slots, Precision arithmetic)
    : program_(roots),
      uniform_values_(program_),
      arrays_(std::move(arrays)),
      arithmetic_(arithmetic) {
  for (const int slot : stored_slots) array_places_.try_emplace(slot, array_places_.size());
  for (const Instruction& instruction : program_.instructions) {
    if (instruction.op == Op::kLoad)
      array_places_.try_emplace(static_cast<int>(instruction.leaf.id), array_places_.size());
  }
  choose_uniform_arguments();
  packed_.resize(words(sizeof(device::LaunchHeader)) +
                 words(sizeof(device::ArrayArgument)) * array_size(array_places_) +
                 array_size(uniform_places_));
}

// The arguments are the uniform values that per-point code reads, and the keys of draws. If they
// are too many, the kernel gets only the scalars and works the rest out itself.
void FormulaPrinter::choose_uniform_arguments() {
  const std::vector<Instruction>& all = program_.instructions;
  const auto pass_if_uniform = [&](int i) {
    if (all[i].uses.uniform()) uniform_places_.try_emplace(i, uniform_places_.size());
  };
  for (int i = 0; i < std::ssize(all); ++i) {
    if (all[i].op == Op::kDraw) uniform_places_.try_emplace(i, uniform_places_.size());
    if (!all[i].uses.uniform()) std::ranges::for_each(all[i].arguments(), pass_if_uniform);
  }
  std::ranges::for_each(program_.results, pass_if_uniform);
  if (uniform_places_.size() <= kMaxUniformArguments) return;
  uniform_places_.clear();
  for (int i = 0; i < std::ssize(all); ++i) {
    if (all[i].op == Op::kScalar) pass_if_uniform(i);
  }
}

std::string FormulaPrinter::declarations() const {
  return fmt::format("using Real = {};\nusing Args = Arguments<Real, {}, {}>;\n",
                     type_name(arithmetic_), array_size(array_places_),
                     array_size(uniform_places_));
}

std::string FormulaPrinter::element(int slot) const {
  return fmt::format("point.template in<{}, {}>(args.arrays[{}])", element_type(arrays_.at(slot)),
                     arrays_.at(slot).axes, array_places_.at(slot));
}

std::string FormulaPrinter::expression(int instruction) const {
  const Instruction& self = program_.instructions[instruction];
  const auto place = uniform_places_.find(instruction);
  const bool passed = place != uniform_places_.end();
  const char* const part = self.leaf.part == 0 ? ".re" : ".im";
  if (self.op == Op::kDraw) {
    return passed ? fmt::format("point.draw(args.header, args.uniforms[{}].key)", place->second)
                  : fmt::format("point.draw(args.header, {}ULL)", self.leaf.id);
  }
  if (passed) return fmt::format("args.uniforms[{}].value", place->second);
  switch (self.op) {
    case Op::kConstant:
      return fmt::format("__builtin_bit_cast(double, {:#x}ULL)",
                         std::bit_cast<std::uint64_t>(self.leaf.constant));
    case Op::kIndex: return fmt::format("point.index(args.header, {})", self.leaf.id);
    case Op::kCarried: return fmt::format("carried{}", part);
    case Op::kLoad:
      return fmt::format("a{}{}", self.leaf.id, arrays_.at(self.leaf.id).complex ? part : "");
    default:
      return fmt::format("point_math::{}::of(v{})", info(self.op).name,
                         fmt::join(self.arguments(), ", v"));
  }
}

std::string FormulaPrinter::statements(std::size_t first, std::size_t count) const {
  std::vector<bool> needed(program_.instructions.size());
  for (const int result : std::span(program_.results).subspan(first, count)) needed[result] = true;
  for (int i = static_cast<int>(needed.size()) - 1; i >= 0; --i) {
    if (!needed[i] || uniform_places_.contains(i)) continue;
    for (const int argument : program_.instructions[i].arguments()) needed[argument] = true;
  }
  std::string text;
  std::set<int> loaded;
  for (int i = 0; i < std::ssize(needed); ++i) {
    if (!needed[i]) continue;
    // Whole elements, because the compiler does not join the loads of two parts into a wide one.
    const auto slot = static_cast<int>(program_.instructions[i].leaf.id);
    if (program_.instructions[i].op == Op::kLoad && loaded.insert(slot).second) {
      text += fmt::format("  const auto a{} = {};\n", slot, element(slot));
    }
    text += fmt::format("  const Real v{} = {};\n", i, expression(i));
  }
  return text;
}

std::string FormulaPrinter::value(std::size_t root) const {
  return fmt::format("v{}", program_.results.at(root));
}

std::string FormulaPrinter::store(int slot, const std::string& re, const std::string& im) const {
  const std::string real = type_name(arrays_.at(slot).precision);
  return arrays_[slot].complex
             ? fmt::format("  {} = {{{}({}), {}({})}};\n", element(slot), real, re, real, im)
             : fmt::format("  {} = {}({});\n", element(slot), real, re);
}

const void* FormulaPrinter::pack(device::LaunchHeader header, const Launch& launch) {
  for (int axis = 0; axis < kAxes; ++axis) {
    header.first[axis] = static_cast<int>(launch.block.first[axis]);
    header.count[axis] = static_cast<int>(launch.block.count[axis]);
    header.step[axis] = static_cast<int>(launch.block.step[axis]);
  }
  std::memcpy(packed_.data(), &header, sizeof header);

  std::uint64_t* const arrays = packed_.data() + words(sizeof header);
  for (const auto& [slot, place] : array_places_) {
    const View& view = launch.arrays[slot];
    const device::ArrayArgument array{view.data, {view.stride[0], view.stride[1], view.stride[2]}};
    std::memcpy(arrays + place * words(sizeof array), &array, sizeof array);
  }

  std::uint64_t* const uniforms = &packed_[packed_.size() - array_size(uniform_places_)];
  uniform_values_.update(launch.scalars);
  for (const auto& [instruction, place] : uniform_places_) {
    const double value = uniform_values_[instruction];
    if (program_.instructions[instruction].op == Op::kDraw) {
      uniforms[place] = program_.instructions[instruction].leaf.id;
    } else if (arithmetic_ == Precision::kDouble) {
      uniforms[place] = std::bit_cast<std::uint64_t>(value);
    } else {
      uniforms[place] = std::bit_cast<std::uint32_t>(static_cast<float>(value));
    }
  }
  return packed_.data();
}

}  // namespace quench::cuda
