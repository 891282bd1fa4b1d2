#include "solvers/gpe/modes/bogoliubov_solver.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "solvers/fields/room.hpp"
#include "solvers/gpe/core/diagnostics.hpp"
#include "solvers/gpe/modes/refinement.hpp"
#include "solvers/gpe/modes/symmetries.hpp"

namespace quench::gpe {
namespace {

constexpr Index kMostSoftDirections = 400;
constexpr Index kMostUnaskedModes = 64;  // that a search for instabilities goes on to

// A grid that barely resolves a soliton pins it to its points, with a curvature that follows the
// state's spectral tail.
double pinning_of(double tail) {
  constexpr double kPerTail = 2e3;
  constexpr double kLeast = 1e-5;
  constexpr double kMost = 0.03;
  return std::clamp(kPerTail * tail, kLeast, kMost);
}

}  // namespace

// A minimum's soft directions are those of its symmetries. They are locked as both, each with J
// times itself.
Index BogoliubovSolver::vectors_for(const Stage& stage, const Model& model) {
  const Index flat = usual_symmetries(model.components()) + model.components();
  return 2 * flat + Lobpcg::vectors_needed(ModeSearch::block_for(stage.stationary().modes));
}

BogoliubovSolver::BogoliubovSolver(Domain& domain, const Stage& stage, Hamiltonian& hamiltonian,
                                   FieldCount reserved)
    : domain_(domain),
      stage_(stage),
      hamiltonian_(hamiltonian),
      reserved_(reserved),
      room_(vectors_for(stage, hamiltonian.model)),
      hessian_(algebra_, hamiltonian) {}

void BogoliubovSolver::begin(const FieldSet& psi, const DiagnosticsRow& row, Failure failure) {
  constexpr double kStationary = 1e-4;
  constexpr double kLeastCurvature = 1e-11;
  const Kinetic& kinetic = hamiltonian_.kinetic;
  const double unit = inner_energy(row) / row.at("norm") + kinetic.lowest_energy();
  const double residual = hessian_.begin(psi, unit);
  if (const double most = std::max(kStationary, solve_.tolerance); !(residual <= most)) {
    throw SharedError(
        failure,
        fmt::format("{}: kind = \"modes\" needs a stationary state, but this one has a residual of "
                    "{:.2g}, above {:g}. Put a stage of kind \"ground_state\" before it, with the "
                    "same terms and a tight tolerance, and a symmetry for an excited state",
                    stage_.origin, residual, most));
  }
  refine_state(algebra_, hessian_);

  // Rounding blurs a curvature, but the phonons of a long box must count.
  const double rounding = 10 * epsilon(domain_.precision());
  flat_ = std::min(std::max(kLeastCurvature, rounding), kinetic.lowest_energy() / unit / 10);
  pinning_ = pinning_of(row.at("spectral_tail"));
  soft_.emplace(lobpcg_, flat_, rounding * (1 + kinetic.highest_energy() / unit));
}

void BogoliubovSolver::iterate() {
  if (search_) {
    seek_modes();
  } else {
    seek_soft_directions();
  }
}

bool BogoliubovSolver::has_room(Index more_vectors) const {
  return has_room_for(domain_,
                      more_vectors * hamiltonian_.components() * domain_.field_bytes(kComplex));
}

// Grows the domain's pool, if the state needs more vectors than a minimum would.
void BogoliubovSolver::reserve(Index vectors) {
  vectors += std::ssize(at_rest_);
  if (vectors <= room_) return;
  if (!has_room(vectors - room_)) {
    throw NumericalError(fmt::format(
        "{}: the modes do not fit in memory, because the state is far from a minimum: each "
        "direction in which its energy falls takes more fields. Ask for fewer modes, or use a "
        "smaller box or more ranks",
        solve_.modes_origin));
  }
  reserved_.complex += static_cast<int>(vectors - room_) * hamiltonian_.components();
  room_ = vectors;
  domain_.reserve_fields(reserved_);
}

void BogoliubovSolver::seek_soft_directions() {
  const bool is_done = soft_->iterate();
  if (std::ssize(soft_->curvatures()) > kMostSoftDirections) {
    throw NumericalError(fmt::format(
        "{}: the state is too far from a minimum for kind = \"modes\": its energy falls in more "
        "than {} directions. Use a smaller box",
        stage_.origin, kMostSoftDirections));
  }
  if (is_done) begin_search();
}

void BogoliubovSolver::begin_search() {
  const std::span<const double> curvatures = soft_->curvatures();
  std::vector<Vector> locked = lobpcg_.take_ritz_vectors(std::ssize(curvatures));
  std::vector<Index> flat;
  for (Index i = 0; i < std::ssize(curvatures); ++i) {
    if (curvatures[i] > -flat_) flat.push_back(i);
  }
  const int components = hamiltonian_.components();
  reserve(2 * std::ssize(locked) + Index{components} * (components + 1) + kAxes +
          Index{2} * BlockAlgebra::kWorkVectors);
  std::vector<Vector> symmetries = symmetry_directions(
      algebra_, hessian_, generators_, hamiltonian_.model, hessian_.state(), pinning_);
  at_rest_ = accidental_zero_modes(algebra_, list_of(symmetries),
                                   list_of(std::span(locked).last(flat.size())));
  if (!at_rest_.empty() && domain_.precision() == Precision::kSingle) {
    throw NumericalError(fmt::format(
        "{}: the state has a mode so slow that single precision cannot tell its frequency from 0. "
        "Use precision = \"double\"",
        stage_.origin));
  }
  for (Vector& change : symmetries) {
    flat.push_back(std::ssize(locked));
    locked.push_back(std::move(change));
  }
  lobpcg_.lock(std::move(locked));
  search_.emplace(lobpcg_, ModeSearch::Settings{.count = solve_.modes,
                                                .tolerance = solve_.tolerance,
                                                .shift = soft_->shift(),
                                                .scale = std::sqrt(soft_->next_curvature()),
                                                .flat = flat});
}

// An instability matters even if its mode lies beyond those that the deck asks for.
void BogoliubovSolver::seek_modes() {
  search_->iterate();
  if (!search_->has_converged()) return;
  fastest_growth_ = search_->fastest_growth();
  const Index needed = search_->up_to_last_anomalous();
  if (needed <= search_->count()) return;
  const Index count = std::min(kMostUnaskedModes, std::max(needed, 2 * search_->count()));
  if (needed <= count && has_room(Lobpcg::vectors_needed(ModeSearch::block_for(count))))
    search_->widen(count);
}

std::vector<Amplitudes> BogoliubovSolver::finish() {
  if (!search_) return {};
  const FieldSet psi = hessian_.state();
  std::vector<Amplitudes> moving = amplitudes_of(*search_, solve_.modes, lobpcg_, generators_, psi);
  reserve(2 * std::ssize(moving) + std::ssize(at_rest_) + BlockAlgebra::kWorkVectors);
  std::vector<Amplitudes> all;
  all.reserve(at_rest_.size() + moving.size());
  for (Vector& direction : at_rest_)
    all.push_back(amplitudes_at_rest(std::move(direction), algebra_, hessian_, psi));
  std::ranges::move(moving, std::back_inserter(all));
  all.resize(std::min<std::size_t>(all.size(), solve_.modes));
  return all;
}

}  // namespace quench::gpe
