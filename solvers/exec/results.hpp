// The results of a kernel's reductions, by name.
#pragma once

#include <fmt/format.h>

#include <optional>
#include <stdexcept>
#include <vector>

#include "solvers/exec/kernel_spec.hpp"

namespace quench {

class Results {
 public:
  void add(const ResultName& name, double value) { values_.emplace_back(name, value); }
  void add(const Results& more) {
    values_.insert(values_.end(), more.values_.begin(), more.values_.end());
  }

  // Sums that share a name, such as one from each sweep of a pipeline, are added up.
  double operator[](const ResultName& name) const {
    std::optional<double> total;
    for (const auto& [own, value] : values_) {
      if (own == name) total = total ? *total + value : value;
    }
    if (!total)
      throw std::logic_error(fmt::format("no reduction is named {}[{}]", name.text, name.index));
    return *total;
  }

 private:
  std::vector<std::pair<ResultName, double>> values_;
};

}  // namespace quench
