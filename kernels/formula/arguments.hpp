// The named arguments of kernels: arrays and numbers that formulas mention, and that a launch
// binds.
//
// An argument is known by its name and an index, so `kPsi[2]` is the third of the family `kPsi`.
// Back ends never see names, because a Signature first turns them into slots.
#pragma once

#include <string_view>

#include "kernels/formula/value.hpp"

namespace quench::formula {

struct ArgName {
  std::string_view text;  // a literal, so that it outlives every formula
  int index = 0;

  static ArgName of(const Expr& leaf) {
    return {leaf.leaf().name, static_cast<int>(leaf.leaf().id)};
  }
  constexpr ArgName operator[](Index member) const { return {text, static_cast<int>(member)}; }
  bool operator==(const ArgName& other) const { return index == other.index && text == other.text; }
};

struct ArrayArg {
  ArgName name;
  ArrayType type;
  bool is_field = false;  // a field of the domain has the domain's precision, whatever `type` says

  static constexpr ArrayArg field(std::string_view text, bool complex) {
    return {{text}, {complex}, true};
  }
  // One double in device memory, such as the result of an earlier kernel's reduction.
  static constexpr ArrayArg device_scalar(std::string_view text) {
    return {{text}, {.complex = false, .axes = 0}};
  }
  static ArrayArg of(const Expr& load) {
    return {ArgName::of(load), load.leaf().type, load.leaf().is_field};
  }

  constexpr ArrayArg operator[](Index member) const { return {name[member], type, is_field}; }
  // This argument as a real or a complex array.
  [[nodiscard]] constexpr ArrayArg as(bool complex) const {
    ArrayArg arg = *this;
    arg.type.complex = complex;
    return arg;
  }

  // The array's element at the point.
  [[nodiscard]] Value value() const { return type.complex ? Value(load(0), load(1)) : load(0); }
  [[nodiscard]] Expr re() const { return load(0); }
  [[nodiscard]] Expr load(int re_or_im, const Offset& offset = {}) const {
    return Expr::argument(Op::kLoad, {0,
                                      static_cast<std::uint64_t>(name.index),
                                      re_or_im,
                                      offset,
                                      {},
                                      name.text,
                                      type,
                                      is_field});
  }
  // Whether `node` loads from any member of this argument's family.
  [[nodiscard]] bool is_loaded_by(const Expr& node) const {
    return node.op() == Op::kLoad && node.leaf().name == name.text;
  }
};

struct ScalarArg {
  ArgName name;
  // A kernel parameter, unlike a deck's [parameters], is a scalar such as dt that does not count as
  // a dependence on time. Coefficients that use one may therefore be cached, and their cache is
  // filled again when it changes.
  bool is_parameter = false;

  explicit constexpr ScalarArg(std::string_view text, bool is_parameter = false)
      : name{text}, is_parameter(is_parameter) {}
  static constexpr ScalarArg parameter(std::string_view text) { return ScalarArg(text, true); }

  constexpr ScalarArg operator[](Index member) const {
    ScalarArg arg = *this;
    arg.name = name[member];
    return arg;
  }
  operator Expr() const {  // NOLINT(google-explicit-constructor): a scalar is a formula
    return Expr::argument(is_parameter ? Op::kParameter : Op::kScalar,
                          {.id = static_cast<std::uint64_t>(name.index), .name = name.text});
  }
  // Whether `node` is any member of this argument's family.
  [[nodiscard]] bool is(const Expr& node) const {
    return node.op() != Op::kLoad && node.leaf().name == name.text;
  }
};

}  // namespace quench::formula
