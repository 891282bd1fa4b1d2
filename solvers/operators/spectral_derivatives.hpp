// Derivatives by Fourier transforms along one axis at a time, and Fourier multipliers. Each result
// is real, and fills one part of a complex field of the family kDerived.
//
// Beyond a wall, a field goes on as its mirror image, negated if it is held at 0 there. An
// operator's argument then goes on with the parity that its form shows, except that a multiplier of
// held fields gives a held result. No white noise crosses a wall.
#pragma once

#include "solvers/exec/spectral_pipeline.hpp"
#include "solvers/operators/series.hpp"
#include "solvers/stage/state.hpp"

namespace quench {

// Rewrites diffuse() in terms of first derivatives.
Rewriter without_diffusion();

// The load of a stage's derivative of that number. A complex derived field holds two of them.
Expr derived_value(int number, bool complex);
FieldCount derived_fields(std::size_t derivatives, bool complex);

class SpectralDerivatives {
 public:
  // A multiplier's symbol and k^2, as formulas of a mode's indices.
  struct Symbol {
    Value value;
    Expr squared_wavenumber;
  };

  // What becomes of a first derivative whose argument has a kink at a wall. To judge whether a
  // formula fits the walls they must be kept, because a split may join two such derivatives.
  enum class Kinks : std::uint8_t { kExpanded, kKept };

  // Takes no memory on the device.
  SpectralDerivatives(Grid grid, BoundaryConditions conditions, Kinks kinks = Kinks::kExpanded)
      : grid_(std::move(grid)), conditions_(std::move(conditions)), kinks_(kinks) {}
  SpectralDerivatives(const SpectralDerivatives&) = delete;
  SpectralDerivatives& operator=(const SpectralDerivatives&) = delete;
  ~SpectralDerivatives() = default;

  // A formula of the state's fields, with loads in place of its operators.
  Expr operator()(const Expr& expr) { return replace_(merge_(spell_out_(expr))); }
  [[nodiscard]] FieldCount fields() const;
  // The axes at whose walls some operator so far would be wrong, because the continuation of its
  // argument is not smooth enough.
  [[nodiscard]] AxisSet unfit_walls() const { return unfit_walls_; }
  [[nodiscard]] std::vector<Symbol> symbols() const;

  // The sweeps that compute all the operators so far.
  [[nodiscard]] SpectralPipeline prepare(Domain& domain) const;

 private:
  // How a formula goes on beyond the walls, as sets of axes.
  struct Continuation {
    AxisSet odd = 0;
    AxisSet kinked = 0;  // it is continuous, but its form shows no parity
    AxisSet broken = 0;  // it holds a derivative of such a formula
    bool has_noise = false;
  };
  struct Recorded {
    Expr node;  // its argument contains no operators
    Continuation argument;
    Continuation result;
  };

  // Records an operator, and gives the load of its result. Other nodes stay as they are.
  Expr record(const Expr& node);
  [[nodiscard]] bool suits_chain_rule(const Expr& argument, AxisSet along) const;
  Expr by_chain_rule(const Expr& argument, AxisSet along);
  [[nodiscard]] const Recorded& recorded_for(const Expr& load) const {
    return operators_.at(2 * load.leaf().id + load.leaf().re_or_im);
  }
  [[nodiscard]] Continuation continuation_of(const Expr& expr) const;
  [[nodiscard]] Continuation continuation_of_leaf(const Expr& leaf) const;
  void add_sweep(SpectralPipeline& pipeline, int number, int axis, double shift, bool adds) const;
  void add_multiplier(SpectralPipeline& pipeline, int number) const;

  Grid grid_;
  BoundaryConditions conditions_;
  Kinks kinks_;
  AxisSet walls_ = wall_axes(grid_, conditions_);
  AxisSet unfit_walls_ = 0;
  std::vector<Recorded> operators_;
  Rewriter spell_out_ = without_diffusion();
  Rewriter merge_ = formula::merger();
  Rewriter replace_{[](const Expr& /*node*/) { return std::nullopt; },
                    [this](const Expr& node) { return record(node); }};
};

}  // namespace quench
