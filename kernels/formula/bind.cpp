#include "kernels/formula/bind.hpp"

#include <fmt/format.h>

#include "kernels/base/text.hpp"
#include "kernels/formula/bessel.hpp"
#include "kernels/formula/logic.hpp"
#include "kernels/formula/operators.hpp"

namespace quench::formula {
namespace {

std::string advice_on_function(const std::string& name) {
  const std::string lower = lower_case(name);
  // The nearest name would be another function.
  if (lower == "besselk" || lower == "bessel_k")
    return "; the Bessel functions are bessel_j, bessel_y and bessel_i";
  std::vector<std::string> known;
  for (const auto& [candidate, function] : functions()) {
    // g0(1 + x) is a product without its sign, and not a misspelt j0.
    if (is_short_bessel_name(candidate) && candidate != lower) continue;
    if (is_identifier(candidate)) known.push_back(candidate);
  }
  for (const auto& [candidate, function] : operator_functions(kAxes)) known.push_back(candidate);
  const std::string advice = did_you_mean(name, known);
  return advice.empty() ? "; a product needs '*'" : advice;
}

const Function& find_function(const std::string& name, std::size_t position) {
  if (const auto found = functions().find(name); found != functions().end()) return found->second;
  throw FormulaError(fmt::format("unknown function '{}'{}", name, advice_on_function(name)),
                     position);
}

std::string describe_arguments(const Function& function) {
  if (function.most_arguments == 0) return "no arguments";
  if (function.most_arguments == 1) return "1 argument";
  return fmt::format("{}{} arguments", function.fewest_arguments,
                     function.most_arguments == Function::kAny ? " or more" : "");
}

Value call(const std::string& name, std::size_t position, const Call& given,
           const Function* own = nullptr) {
  const Function& function = own != nullptr ? *own : find_function(name, position);
  const int count = static_cast<int>(given.arguments.size());
  if (count < function.fewest_arguments || count > function.most_arguments) {
    throw FormulaError(
        fmt::format("'{}' takes {}, not {}", name, describe_arguments(function), count), position);
  }
  for (int i = 0; i < std::min(count, function.real_arguments); ++i) {
    if (!given[i].im.is(0)) {
      throw FormulaError(
          fmt::format("'{}' needs real values here; take re(...) or abs(...) first", name),
          position);
    }
  }
  return function.build(given);
}

Value compare_chain(const Term& chain, std::span<const Value> operands) {
  Value all = 1;
  for (std::size_t i = 0; i < chain.comparisons.size(); ++i) {
    all = guarded_product(all,
                          call(chain.comparisons[i], chain.position, {operands.subspan(i, 2), 0}));
  }
  return all;
}

}  // namespace

SizeLimit::SizeLimit()
    : counter_([this](const Expr& node) -> std::optional<Expr> {
        if (node.arguments().empty()) return node;
        ++operations_;
        return std::nullopt;
      }) {}

void SizeLimit::admit(const Value& value, std::size_t position) {
  counter_(value.re);
  counter_(value.im);
  if (operations_ <= kMaxOperations) return;
  throw FormulaError(
      fmt::format("with the parameters, this comes to more than {} operations", kMaxOperations),
      position);
}

Value bind_names(const Syntax& syntax, const Lookup& lookup, const Key& stream,
                 const FindFunction& find_own, SizeLimit* limit) {
  std::vector<Value> stack;
  std::uint64_t draws = 0;
  const auto of_draw = [&](std::uint64_t word) { return point_math::scramble(word + draws); };
  Key key;
  for (const Term& term : syntax) {
    const std::span<const Value> arguments = std::span(stack).last(term.arguments);
    Value result;
    switch (term.kind) {
      case Term::Kind::kNumber: result = term.number; break;
      case Term::Kind::kName: result = lookup(term); break;
      case Term::Kind::kComparisons: result = compare_chain(term, arguments); break;
      case Term::Kind::kCall:
        // Only the draws are counted, so that editing the rest of a formula keeps its noise.
        if (arguments.empty() || term.name == "noise") {
          ++draws;
          key = stream.derived(of_draw);
        }
        result = call(term.name, term.position, {arguments, key, term.position},
                      find_own ? find_own(term.name) : nullptr);
        break;
    }
    if (limit != nullptr) limit->admit(result, term.position);
    stack.resize(stack.size() - arguments.size());
    stack.push_back(std::move(result));
  }
  return stack.back();
}

}  // namespace quench::formula
