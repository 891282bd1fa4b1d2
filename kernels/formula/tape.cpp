#include "kernels/formula/tape.hpp"

#include <algorithm>
#include <ranges>
#include <stdexcept>
#include <unordered_set>

#include "kernels/formula/multilinear.hpp"
#include "kernels/formula/piecewise_linear.hpp"

namespace quench::formula {
namespace {

// A node's entry without its operands, and the nodes that they will stand for.
std::pair<Tape::Entry, std::vector<Expr>> entry_of(const Expr& node) {
  Tape::Entry entry{node, Tape::Kind::kOperation, node.op(), 0, {}, &node.leaf()};
  std::vector<Expr> inputs(node.arguments().begin(), node.arguments().end());
  if (inputs.empty() || is_operator(node.op())) {
    entry.kind = node.is_constant() ? Tape::Kind::kConstant : Tape::Kind::kGiven;
    inputs.clear();
  } else if (const std::optional<TableCall> call = as_table_call(node)) {
    entry.kind = Tape::Kind::kTableCall;
    entry.leaf = call->leaf;
    entry.period = call->period;
    inputs = {*call->argument};
  } else if (const std::optional<MultilinearCall> blend = as_multilinear_call(node)) {
    entry.kind = Tape::Kind::kMultilinear;
    entry.leaf = blend->leaf;
    inputs.assign(blend->indices.begin(), blend->indices.end());
  }
  entry.arguments = static_cast<int>(inputs.size());
  return {entry, inputs};
}

}  // namespace

Tape::Tape(std::span<const Expr> roots) {
  std::vector<Expr> merged(roots.size());
  std::ranges::transform(roots, merged.begin(), merger());
  const std::vector<Expr> nodes = post_order(merged);

  std::unordered_set<const void*> needed;
  for (const Expr& root : merged) needed.insert(root.identity());
  for (const Expr& node : std::views::reverse(nodes)) {
    if (!needed.contains(node.identity())) continue;
    for (const Expr& input : entry_of(node).second) needed.insert(input.identity());
  }

  std::unordered_map<const void*, int> places;
  for (const Expr& node : nodes) {
    if (!needed.contains(node.identity())) continue;
    auto [entry, inputs] = entry_of(node);
    for (std::size_t i = 0; i < inputs.size(); ++i)
      std::ranges::fill(std::span(entry.operands).subspan(i), places.at(inputs[i].identity()));
    places.emplace(node.identity(), static_cast<int>(entries.size()));
    entries.push_back(std::move(entry));
  }
  for (const Expr& root : merged) results.push_back(places.at(root.identity()));
}

PointValues::PointValues(std::span<const Expr> roots) : tape_(roots) {
  for (const Tape::Entry& entry : tape_.entries) values_.push_back(entry.leaf->constant);
}

double PointValues::operator()(const std::function<double(const Expr& leaf)>& given) {
  for (std::size_t i = 0; i < values_.size(); ++i) {
    const Tape::Entry& entry = tape_.entries[i];
    const auto [a, b, c] = entry.operands;
    switch (entry.kind) {
      case Tape::Kind::kConstant: break;
      case Tape::Kind::kGiven:
        if (entry.op == Op::kMember) throw std::logic_error("a formula needs to know its member");
        values_[i] = given(entry.node);
        break;
      case Tape::Kind::kOperation:
        values_[i] = evaluate(entry.op, *entry.leaf, values_[a], values_[b], values_[c]);
        break;
      case Tape::Kind::kTableCall:
        values_[i] = TableRows(*entry.leaf->table, entry.period).at(values_[a]);
        break;
      case Tape::Kind::kMultilinear:
        values_[i] = multilinear_value(*entry.leaf->table, {values_[a], values_[b], values_[c]});
        break;
    }
  }
  return (*this)[0];
}

}  // namespace quench::formula
