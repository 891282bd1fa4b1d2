#include "solvers/gpe/core/long_range.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <ranges>

#include "solvers/gpe/core/arguments.hpp"
#include "solvers/stage/formula_range.hpp"

namespace quench::gpe {
namespace {

bool is_of_time(const Formula& formula) { return formula.value.uses().scalars; }

bool any_entry(const FormulaMatrix& matrix, const std::function<bool(const Formula&)>& test) {
  return std::ranges::any_of(std::views::join(matrix), test);
}

// Whether one strength serves all pairs, so that only the total density counts.
bool is_one_strength(const FormulaMatrix& matrix) {
  const Expr& first = real(matrix[0][0]);
  return !any_entry(matrix, [&](const Formula& entry) {
    return real(entry).identity() != first.identity() &&
           !(first.is_constant() && real(entry).is(first.constant()));
  });
}

// The row and the column of the entry of the largest size.
std::pair<std::size_t, std::size_t> largest_entry(const std::vector<std::vector<double>>& matrix) {
  std::pair<std::size_t, std::size_t> place;
  for (std::size_t a = 0; a < matrix.size(); ++a) {
    for (std::size_t b = 0; b < matrix.size(); ++b) {
      if (std::fabs(matrix[a][b]) > std::fabs(matrix[place.first][place.second])) place = {a, b};
    }
  }
  return place;
}

}  // namespace

// A constant matrix is split into products of a column and a row by Gaussian elimination with full
// pivoting. So moments mu_a with the strength mu_a mu_b take one channel. A matrix that changes
// takes one for each row that is not 0.
std::vector<LongRange::Channel> LongRange::dipolar_channels(const Grid& grid,
                                                            const Dipolar& dipolar) {
  constexpr double kRounding = 1e-14;
  const FormulaMatrix& matrix = dipolar.strength;
  const std::size_t count = matrix.size();
  const Convolution convolution(grid, dipolar.isolated_axes);
  if (is_one_strength(matrix)) {
    return {{true, convolution, real(matrix[0][0]), std::vector<Expr>(count, 1),
             std::vector(count, 1.0)}};
  }
  std::vector<Channel> channels;
  if (any_entry(matrix, is_of_time)) {
    for (std::size_t a = 0; a < count; ++a) {
      Channel row{true, convolution, 1, parts_of(matrix[a]), std::vector(count, 0.0)};
      row.shares[a] = 1;
      if (!std::ranges::all_of(row.weights, [](const Expr& weight) { return weight.is(0); }))
        channels.push_back(row);
    }
    return channels;
  }

  std::vector rest(count, std::vector<double>(count));
  for (std::size_t a = 0; a < count; ++a)
    std::ranges::transform(parts_of(matrix[a]), rest[a].begin(), &Expr::constant);
  while (channels.size() < count) {
    const auto [p, q] = largest_entry(rest);
    const std::vector<double> row = rest[p];
    if (row[q] == 0) break;
    Channel& channel = channels.emplace_back(Channel{true, convolution, row[q], {}, {}});
    for (std::size_t a = 0; a < count; ++a) {
      channel.weights.emplace_back(row[a] / row[q]);
      const double share = channel.shares.emplace_back(rest[a][q] / row[q]);
      for (std::size_t b = 0; b < count; ++b) {
        const double left = rest[a][b] - share * row[b];
        rest[a][b] = std::fabs(left) > kRounding * std::fabs(rest[a][b]) ? left : 0;
      }
    }
  }
  return channels;
}

std::vector<LongRange::Channel> LongRange::channels_of(const Stage& stage, const Model& model) {
  std::vector<Channel> channels;
  if (model.dipolar) channels = dipolar_channels(stage.grid, *model.dipolar);
  if (model.has_nonlocal()) {
    channels.push_back({false, Convolution(stage.grid, NonlocalKernel::isolated_axes(stage)), 1,
                        std::vector<Expr>(model.components(), 1),
                        std::vector(model.components(), 1.0)});
  }
  return channels;
}

int LongRange::work_fields_of(std::span<const Channel> channels) {
  const bool needs_scratch =
      std::ranges::any_of(channels, &Convolution::needs_scratch, &Channel::convolution);
  return static_cast<int>(channels.size()) + (needs_scratch ? 1 : 0);
}

int LongRange::work_fields(const Stage& stage, const Model& model) {
  if (!model.has_long_range()) return 0;
  return work_fields_of(channels_of(stage, model.as_seen_by(stage)));
}

int LongRange::transposed_fields(const Stage& stage, const Model& model) {
  int fields = 0;
  for (const Channel& channel : channels_of(stage, model)) fields += work_fields_of({&channel, 1});
  return fields;
}

bool LongRange::adds_over_time(const Model& model) {
  return !model.dipolar || is_one_strength(model.dipolar->strength) ||
         !any_entry(model.dipolar->strength, is_of_time) ||
         std::ranges::none_of(model.dipolar->direction, is_of_time);
}

LongRange::LongRange(const Stage& stage, const Model& model, CoefficientCache& cache)
    : grid_(stage.grid),
      model_(model),
      channels_(channels_of(stage, model)),
      work_fields_(work_fields_of(channels_)) {
  if (model.dipolar) dipolar_.emplace(stage.grid, model, cache);
  if (model.has_nonlocal()) nonlocal_.emplace(stage, model.nonlocal, cache);
}

// All sources are stored before any is convolved, since they may read the earlier potentials.
LongRange::Potentials LongRange::convolve(SpectralPipeline& pipeline, int axis,
                                          std::span<const Expr> densities,
                                          const Weigh& weigh) const {
  Values sources;
  for (const Channel& channel : channels_) {
    Expr source = 0;
    for (std::size_t b = 0; const Expr& weight : channel.weights)
      source =
          source + (weight.uses().scalars ? weigh(weight) / weigh(1) : weight) * densities[b++];
    sources.emplace_back(source);
  }
  const auto count = static_cast<int>(channels_.size());
  pipeline.carry(sources, members(kLongRangeWork, count));
  for (int i = 0; i < count; ++i) {
    const Channel& channel = channels_[i];
    const auto transform = [&](AxisSet mirrored, double scale) {
      if (!channel.is_dipolar) return weigh(nonlocal_.value().transform(mirrored)) * scale;
      return dipolar_.value().transform(mirrored, [&](const Expr& coefficient) {
        return weigh(channel.strength * coefficient * scale);
      });
    };
    if (count > 1) pipeline.store().end().load({kLongRangeWork[i]});
    channel.convolution.append(pipeline, axis, kLongRangeWork[i], kLongRangeWork[count], transform);
  }
  return potentials(true);
}

LongRange::Potentials LongRange::potentials(bool carries_last) const {
  Potentials all{std::vector<Expr>(model_.components()), 0};
  for (int i = 0; i < std::ssize(channels_); ++i) {
    const bool is_carried = carries_last && i + 1 == std::ssize(channels_);
    const Expr convolved = is_carried ? Value::carried().re : kLongRangeWork[i].re();
    if (!channels_[i].is_dipolar) {
      all.nonlocal = convolved;
      continue;
    }
    for (int a = 0; a < model_.components(); ++a)
      all.dipolar[a] = all.dipolar[a] + channels_[i].shares[a] * convolved;
  }
  return all;
}

Expr LongRange::dipolar_bound(std::span<const Expr> densities) const {
  Expr most = 0;
  if (!model_.dipolar) return most;
  for (const std::vector<Formula>& row : model_.dipolar->strength) {
    Expr sum = 0;
    for (std::size_t b = 0; b < row.size(); ++b) sum = sum + abs(row[b].value) * densities[b];
    most = max(most, sum);
  }
  return most * model_.dipolar->transverse_overlap();
}

// The fastest waves limit a step. Gravity's kernel is far larger for the longest ones, but a wave
// of kinetic energy E has the frequency sqrt(E^2 + 2 E U n), which gives U only the weight of E.
Expr LongRange::nonlocal_bound() const {
  constexpr double kShortWaves = 16;  // those with at least 1/16 of the highest kinetic energy
  if (!nonlocal_) return 0;
  double highest = 0;
  for (const int axis : axes_in(grid_.long_axes()))
    highest = std::hypot(highest, std::numbers::pi / grid_.spacing(axis));
  highest = std::min(highest, model_.cutoff.value_or(highest));
  const Expr k2 = channels_.back().convolution.modes().squared();
  const Expr weight = highest > 0 ? min(k2 * (kShortWaves / (highest * highest)), 1) : 1;
  return abs(Value(nonlocal_->transform(0))) * weight;
}

}  // namespace quench::gpe
