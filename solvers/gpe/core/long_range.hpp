// The interactions that are not local. Component a feels the potential
//
//   sum_b strength_ab (D * n_b) + U * sum_b n_b,
//
// where * convolves, D is the dipolar kernel and U the nonlocal one. The map from densities to
// potentials is linear and symmetric. It is a sum of channels, each of which convolves one
// combination of the densities: one for U, and as many for D as the strength's rank.
#pragma once

#include "solvers/gpe/core/dipolar_kernel.hpp"
#include "solvers/gpe/core/nonlocal_kernel.hpp"

namespace quench::gpe {

class LongRange {
 public:
  // What each component feels of either term.
  struct Potentials {
    std::vector<Expr> dipolar;
    Expr nonlocal;

    [[nodiscard]] Expr of(int a) const { return dipolar[a] + nonlocal; }
  };

  // The model and the cache must outlive this object.
  LongRange(const Stage& stage, const Model& model, CoefficientCache& cache);

  [[nodiscard]] bool empty() const { return channels_.empty(); }
  // The number of complex fields that must be bound to kLongRangeWork.
  [[nodiscard]] int work_fields() const { return work_fields_; }
  static int work_fields(const Stage& stage, const Model& model);
  // The number of convolutions, which may be at most kMaxCarried.
  static Index channels(const Stage& stage, const Model& model) {
    return std::ssize(channels_of(stage, model));
  }
  // The most fields that one call of convolve() takes to the other layout and back.
  static int transposed_fields(const Stage& stage, const Model& model);
  // Whether one call of convolve() can cover several times. It cannot if the dipoles turn while a
  // matrix of strengths changes.
  static bool adds_over_time(const Model& model);

  // Call after the cache has been filled.
  void fill(Domain& domain) const {
    if (dipolar_) dipolar_->fill(domain);
  }

  // Appends the convolutions of one density for each component, which may have either sign. They
  // start and end along `axis`, so that they can share the caller's sweeps there. The formulas that
  // it gives hold while the pipeline's last sweep is still open. There must be some term.
  Potentials convolve(SpectralPipeline& pipeline, int axis, std::span<const Expr> densities,
                      const Weigh& weigh = std::identity()) const;
  // What component a feels, once that pipeline has been stored and ended. It is 0 without terms.
  [[nodiscard]] Expr potential(int a) const { return potentials(false).of(a); }

  // A bound on the energy that the dipoles give a wave in a gas of these densities.
  [[nodiscard]] Expr dipolar_bound(std::span<const Expr> densities) const;
  // The nonlocal kernel's size at the mode with the point's indices, in as far as a short wave
  // feels it. It is 0 without that term.
  [[nodiscard]] Expr nonlocal_bound() const;

 private:
  // Component a feels strength * shares[a] times the kernel, convolved with sum_b weights[b] n_b.
  struct Channel {
    bool is_dipolar;
    Convolution convolution;
    Expr strength;
    std::vector<Expr> weights;
    std::vector<double> shares;
  };

  static std::vector<Channel> dipolar_channels(const Grid& grid, const Dipolar& dipolar);
  static std::vector<Channel> channels_of(const Stage& stage, const Model& model);
  static int work_fields_of(std::span<const Channel> channels);
  [[nodiscard]] Potentials potentials(bool carries_last) const;

  Grid grid_;
  const Model& model_;
  std::vector<Channel> channels_;  // each has the work field of its number
  int work_fields_;
  std::optional<DipolarKernel> dipolar_;
  std::optional<NonlocalKernel> nonlocal_;
};

}  // namespace quench::gpe
