#include "io/file/ensemble.hpp"

#include <fmt/ranges.h>

#include <algorithm>

namespace quench::io {

Index Ensemble::combinations() const {
  Index product = 1;
  for (const Scan& scan : scans) product *= std::ssize(scan.values);
  return product;
}

std::vector<double> Ensemble::values_of(Index combination) const {
  std::vector<double> values(scans.size());
  for (std::size_t i = scans.size(); i-- > 0; combination /= std::ssize(scans[i].values))
    values[i] = scans[i].values[combination % std::ssize(scans[i].values)];
  return values;
}

Index Ensemble::representative(Index member, std::size_t stage) const {
  const Variation& variation = variations.at(stage);
  if (variation.seed) return member;
  Index first = 0;
  Index stride = count;
  for (std::size_t i = scans.size(); i-- > 0; stride *= std::ssize(scans[i].values)) {
    if (variation.scans[i]) first += member / stride % std::ssize(scans[i].values) * stride;
  }
  return first;
}

std::vector<std::string> Ensemble::member_columns(std::span<const std::string> own) const {
  std::vector<std::string> names{kMemberColumn};
  for (const Scan& scan : scans) names.push_back(scan.name);
  names.insert(names.end(), own.begin(), own.end());
  return names;
}

std::vector<std::string> Ensemble::mean_columns(std::span<const std::string> own) const {
  std::vector<std::string> names(scans.size());
  std::ranges::transform(scans, names.begin(), &Scan::name);
  names.emplace_back(kCountColumn);
  for (const std::string& name : own) {
    const bool is_taken = std::ranges::count(own, name + kErrorSuffix) > 0;
    names.insert(names.end(), {name, name + (is_taken ? kSpareErrorSuffix : kErrorSuffix)});
  }
  return names;
}

std::string Ensemble::describe_combination(Index combination) const {
  std::vector<std::string> parts;
  for (const double value : values_of(combination))
    parts.push_back(fmt::format("{} = {:g}", scans[parts.size()].name, value));
  return fmt::to_string(fmt::join(parts, ", "));
}

std::string Ensemble::describe_member(Index member) const {
  if (scans.empty()) return fmt::format("member {}", member + 1);
  return fmt::format("member {} ({})", member + 1, describe_combination(combination_of(member)));
}

}  // namespace quench::io
