#include "solvers/gpe/ground_state/further_guesses.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

#include "solvers/gpe/ground_state/convexity.hpp"
#include "solvers/gpe/ground_state/envelope.hpp"
#include "solvers/gpe/ground_state/imprint.hpp"

namespace quench::gpe {
namespace {

using Point = std::complex<double>;  // x + i y

constexpr double kFullTurn = 2 * std::numbers::pi;
constexpr int kManyStarts = 8;
constexpr int kSmoothGuesses = 2;  // where a cloud may bind: one droplet, and a gas

// Uniform random numbers in (0, 1), which are the same on every rank and device.
struct RandomStream {
  std::uint64_t key;
  int guess;
  int drawn = 0;

  double next() { return point_math::uniform_draw(key, guess, ++drawn, 0); }
};

bool has_vortices(const Model& model) {
  return !model.rotation.value.is(0) && !model.search.symmetry.has_winding;
}

// Whether atoms are free to choose their component.
bool shares_norm(const Model& model) {
  return model.components() > 1 && model.norms.each.empty() && !model.norms.magnetization;
}

// Whether the gas may form a crystal of droplets.
bool may_crystallize(const Model& model) {
  return model.search.roton || (may_bind(model) && model.dipolar);
}

int starts_without_vortices(const Model& model) {
  constexpr int kSeparations = 4;
  const auto moves = [](const Formula& velocity) { return !velocity.value.is(0); };
  int starts = std::ranges::any_of(model.frame_velocity, moves) ? 2 : 1;
  if (may_bind(model)) starts = may_crystallize(model) ? kManyStarts : 1 + kSmoothGuesses;
  if (model.components() > 1 && model.interacts() && !is_convex(model))
    starts = std::max(starts, 1 + kSeparations + (shares_norm(model) ? model.components() : 0));
  return starts;
}

// The number of vortices that rigid rotation would put in a parabolic cloud with these moments.
double feynman_count(const Model& model, double mass, const Moments& cloud) {
  return 6 * cloud.width[0] * cloud.width[1] * mass * std::fabs(real(model.rotation).constant()) /
         model.hbar;
}

// `count` vortices about 0, each with an area of pi to itself: a ring, or a patch of a triangular
// lattice.
std::vector<Point> vortex_cluster(int count, bool is_ring, RandomStream& draws) {
  const Point turn = std::polar(1.0, kFullTurn * draws.next());
  std::vector<Point> sites;
  if (is_ring) {
    for (int i = 0; i < count; ++i)
      sites.push_back(turn * std::polar(std::sqrt((count - 1) / 2.0), kFullTurn * i / count));
    return sites;
  }
  const double spacing = std::sqrt(kFullTurn / std::numbers::sqrt3);
  const std::array shift{draws.next(), draws.next()};
  const int reach = 2 + static_cast<int>(std::sqrt(count));
  for (int i = -reach; i <= reach; ++i) {
    for (int j = -reach; j <= reach; ++j)
      sites.push_back(turn * spacing *
                      (i + shift[0] + (j + shift[1]) * std::polar(1.0, kFullTurn / 6)));
  }
  std::ranges::sort(sites, {}, [](const Point& site) { return std::norm(site); });
  sites.resize(count);
  const Point sum = std::accumulate(sites.begin(), sites.end(), Point());
  for (Point& site : sites) site -= sum / static_cast<double>(count);
  return sites;
}

// A cloud's rim is free of vortices, so Feynman's count F overstates theirs by about 2 sqrt(F). The
// guesses try the counts around that, first as lattices and then, if they are small, as rings.
void imprint_cluster(Domain& domain, const Model& model, int a, int number, const Moments& cloud,
                     RandomStream& draws, Field& psi) {
  constexpr double kMostVortices = 1000;
  constexpr int kLargestRing = 8;
  constexpr std::array kOffsets{0, 1, -1, 2, -2, 0, 1, -1, 3, -3};
  const double feynman = std::min(feynman_count(model, model.mass[a], cloud), kMostVortices);
  if (!(feynman > 0)) return;
  const int place = (number - 1) % static_cast<int>(kOffsets.size());
  const double likely = std::max(feynman - 2 * std::sqrt(feynman), 0.0);
  const auto count = static_cast<int>(
      std::abs(std::lround(likely + kOffsets[place] * std::max(1.0, std::sqrt(feynman) / 4))));
  const bool is_ring = place >= std::ssize(kOffsets) / 2 && count <= kLargestRing;
  std::vector<Point> sites = vortex_cluster(count, is_ring, draws);
  const double scale = std::sqrt(6 / std::max<double>(feynman, count)) * (0.9 + 0.2 * draws.next());
  for (Point& site : sites) {
    site = {cloud.centre[0] + scale * cloud.width[0] * site.real(),
            cloud.centre[1] + scale * cloud.width[1] * site.imag()};
  }
  const double core = scale * std::sqrt(cloud.width[0] * cloud.width[1]) / 4;
  imprint_vortices(domain, sites, core, real(model.rotation).constant(), psi);
}

// The axes by the cloud's width along them, the widest first. The dipoles' axis comes last, because
// droplets lie side by side. Near ties go to the earlier axis, whatever the rounding.
std::array<int, kAxes> axes_by_width(const Model& model, const Moments& cloud) {
  std::array axes{0, 1, 2};
  std::ranges::sort(axes, std::greater(), [&](int axis) {
    const double along = model.dipolar ? real(model.dipolar->direction[axis]).constant() : 0;
    return cloud.width[axis] * (1 - along * along) * (1 - 0.01 * axis);
  });
  return axes;
}

// The length of a uniform gas with the cloud's width.
double extent(const Moments& cloud, int axis) { return std::sqrt(12.0) * cloud.width[axis]; }

// The triangular crystal of that number, from 0. A thin cloud holds only its middle row. Its sites
// are about a roton's wavelength apart, if that is known, and its waves then fit the box. Otherwise
// there are two or more sites along the cloud.
void add_crystal(const Model& model, const Grid& grid, int number, Pattern& pattern) {
  constexpr std::array kOfRoton{std::numbers::sqrt3 / 2, 1.0, 0.93, 0.8, 1.08, 0.73, 1.16, 0.66};
  const std::array axes = axes_by_width(model, pattern.about);
  const int across = 2 + number % 16;
  const auto fitted = [&](double k, int axis) {
    const double unit = kFullTurn / grid.length(axis);
    return model.search.roton ? unit * std::round(k / unit) : k;
  };
  const double k = model.search.roton ? *model.search.roton * kOfRoton[number % kOfRoton.size()]
                                      : kFullTurn * across / extent(pattern.about, axes[0]);
  constexpr std::array<std::array<double, 2>, 3> kStar{{{1, 1}, {1, -1}, {0, 2}}};
  for (std::size_t i = 0; i < kStar.size(); ++i) {
    Pattern::Wave& wave = pattern.waves[i];
    wave.height = 1;
    wave.k[axes[0]] = fitted(k, axes[0]) * kStar[i][0];
    wave.k[axes[1]] = fitted(k / std::numbers::sqrt3, axes[1]) * kStar[i][1];
    wave.shift = across % 2 == 0 ? kStar[i][0] * std::numbers::pi : 0;
  }
}

// The components in turn: side by side, as shells in either order, and side by side along the next
// axis or reversed. Later guesses have layers in random directions.
void add_separation(const Model& model, int a, int number, RandomStream layers, Pattern& pattern) {
  const double place = a / (model.components() - 1.0);
  const std::array axes = axes_by_width(model, pattern.about);
  Pattern::Wave& wave = pattern.waves.front();
  if (number == 2 || number == 3) {
    pattern.shell = (number == 2 ? 3 : -3) * (place - 0.5);
  } else if (number <= 4) {
    const int axis = number == 4 && pattern.about.width[axes[1]] > 0 ? axes[1] : axes[0];
    wave = {.height = 2, .shift = (place - 0.5) * std::numbers::pi};
    wave.k[axis] = (number == 1 ? 0.5 : -0.5) * kFullTurn / extent(pattern.about, axis);
  } else {
    wave = {.height = 2, .shift = kFullTurn * (layers.next() + 1.0 * a / model.components())};
    for (int axis = 0; axis < kAxes; ++axis) {
      const double length = extent(pattern.about, axis);
      if (length > 0) wave.k[axis] = kFullTurn * (4 * layers.next() - 2) / length;
    }
  }
}

// Gathers the cloud at a random place within it, as attraction might in one of several wells.
void add_lump(RandomStream place, Pattern& pattern) {
  for (int axis = 0; axis < kAxes; ++axis)
    pattern.about.centre[axis] += (place.next() - 0.5) * extent(pattern.about, axis);
  pattern.shell = -3;
}

// The plane wave of the box that comes nearest to resting in the moving frame.
Vector comoving_momentum(const Model& model, int a, const Grid& grid) {
  Vector momentum{};
  for (int axis = 0; axis < kAxes; ++axis) {
    const double unit = kFullTurn / grid.length(axis);
    const double velocity = real(model.frame_velocity[axis]).constant();
    momentum[axis] = unit * std::round(model.mass[a] * velocity / model.hbar / unit);
  }
  return momentum;
}

// Component a's share of the guess. `shared` gives all components the same random numbers.
Pattern pattern_of(const Model& model, const Grid& grid, int a, int number, const Moments& cloud,
                   RandomStream shared) {
  Pattern pattern{cloud};
  const int polarized = shares_norm(model) ? model.components() : 0;
  if (number <= polarized) {
    pattern.waves.front().height = a == number - 1 ? 0 : -3;  // nearly all atoms in one component
  } else if (model.components() > 1) {
    add_separation(model, a, number - polarized, shared, pattern);
  } else if (may_crystallize(model)) {
    if (number > kSmoothGuesses) add_crystal(model, grid, number - kSmoothGuesses - 1, pattern);
  } else if (!has_vortices(model) && number > (may_bind(model) ? kSmoothGuesses : 1)) {
    add_lump(shared, pattern);
  }
  return pattern;
}

}  // namespace

int most_starts(const Model& model) {
  if (model.search.starts) return *model.search.starts;
  if (!model.search.begins_with_guess) return 1;
  return std::max(starts_without_vortices(model), has_vortices(model) ? kManyStarts : 1);
}

// The larger a lattice, the more iterations each start takes, and the less their energies differ.
int chosen_starts(Domain& domain, const Model& model, const FieldSet& psi) {
  constexpr double kSmallLattice = 25;
  constexpr double kLargeLattice = 40;
  const int most = most_starts(model);
  if (most == 1 || model.search.starts || !has_vortices(model)) return most;
  const double count = feynman_count(model, std::ranges::max(model.mass), moments_of(domain, psi));
  if (count <= kSmallLattice) return most;
  return std::max(starts_without_vortices(model), count <= kLargeLattice ? kManyStarts / 2 : 1);
}

void make_further_guess(Domain& domain, const Hamiltonian& hamiltonian, Diagnostics& diagnostics,
                        int number, bool is_round, const FieldSet& best, const FieldSet& psi) {
  const Model& model = hamiltonian.model;
  Envelopes envelopes(domain, hamiltonian, diagnostics, psi);
  if (may_bind(model) && number == 1) {
    envelopes.set_droplet();
  } else {
    envelopes.set_wide();
  }
  const Moments cloud = moments_of(domain, psi);
  const RandomStream shared{model.noise_key.word(), -number};
  RandomStream draws{model.noise_key.word(), number};
  for (int a = 0; a < model.components(); ++a) {
    Pattern pattern = pattern_of(model, domain.grid(), a, number, cloud, shared);
    pattern.momentum = comoving_momentum(model, a, domain.grid());
    if (a > 0) pattern.phase = kFullTurn * draws.next();
    if (is_round) {
      for (Pattern::Wave& wave : pattern.waves) wave.k[0] = wave.k[1] = 0;
      std::ranges::copy(winding_centre(domain.grid()), pattern.about.centre.begin());
    }
    imprint_pattern(domain, pattern, *psi[a]);
    if (has_vortices(model))
      imprint_cluster(domain, model, a, number, moments_of(domain, best), draws, *psi[a]);
  }
}

}  // namespace quench::gpe
