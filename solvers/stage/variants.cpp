#include "solvers/stage/variants.hpp"

#include <algorithm>
#include <map>

namespace quench {
namespace {

// For each scanned value in the formulas, and each key of a draw that is the same at every point,
// a number for each member.
std::vector<std::span<const double>> scanned_in(std::span<const Expr> formulas) {
  std::vector<std::span<const double>> all;
  if (std::ranges::none_of(formulas, [](const Expr& one) { return one.uses().members; }))
    return all;
  for (const Expr& node : formula::post_order(formulas)) {
    if (!node.member_values().empty()) all.push_back(node.member_values());
    if (node.op() == Op::kDraw && node.leaf().table && node.uses().axes == 0)
      all.emplace_back(node.leaf().table->values);
  }
  return all;
}

}  // namespace

Variants::Variants(std::span<const Expr> formulas) {
  const std::vector<std::span<const double>> scanned = scanned_in(formulas);
  if (scanned.empty()) return;
  first_members_.clear();
  std::map<std::vector<std::uint64_t>, std::size_t> known;  // by the values' bits
  std::vector<std::uint64_t> bits(scanned.size());
  for (Index member = 0; member < std::ssize(scanned.front()); ++member) {
    for (std::size_t i = 0; i < bits.size(); ++i)
      bits[i] = std::bit_cast<std::uint64_t>(scanned[i][member]);
    const auto [variant, is_new] = known.try_emplace(bits, known.size());
    if (is_new) first_members_.push_back(member);
    of_members_.push_back(variant->second);
  }
}

bool is_scanned(const Expr& formula) { return !scanned_in({&formula, 1}).empty(); }

bool is_alike_in_all(std::span<const Expr> formulas,
                     const std::function<bool(std::span<const Expr>)>& test) {
  const bool of_batch = test(formulas);
  return std::ranges::all_of(Variants(formulas).first_members(), [&](Index member) {
    return test(as_in_member(formulas, member)) == of_batch;
  });
}

bool vanishes_for_some(std::span<const Expr> formulas) {
  return !is_alike_in_all(formulas, [](std::span<const Expr> own) {
    return std::ranges::all_of(own, [](const Expr& formula) { return formula.is(0); });
  });
}

std::vector<Expr> as_in_member(std::span<const Expr> formulas, Index member) {
  std::vector<Expr> own(formulas.size());
  std::ranges::transform(formulas, own.begin(), formula::of_member(member));
  return own;
}

}  // namespace quench
