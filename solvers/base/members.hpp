// Lists with an entry for each member of a batch. A run without an ensemble is a batch of one.
#pragma once

#include <cmath>
#include <span>
#include <stdexcept>
#include <vector>

#include "kernels/base/block.hpp"

namespace quench {

template <class Type>
using ByMember = std::vector<Type>;

// What `of_member` gives for each member in turn.
template <class Function>
auto for_members(Index members, Function of_member) {
  ByMember<std::invoke_result_t<Function, Index>> all;
  all.reserve(members);
  for (Index member = 0; member < members; ++member) all.push_back(of_member(member));
  return all;
}

inline void require_one_member(Index members) {
  if (members != 1) throw std::logic_error("a batch is used as if it were one member");
}

// The entry of a batch of one, for work that takes no larger batch.
template <class Type>
Type only(ByMember<Type> all) {
  require_one_member(std::ssize(all));
  return std::move(all.front());
}

// The largest of the members' values, or NaN if any is.
inline double largest_of(std::span<const double> values) {
  double most = values.front();
  for (const double value : values) {
    if (value > most || std::isnan(value)) most = value;
  }
  return most;
}

}  // namespace quench
