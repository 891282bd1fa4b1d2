#include "solvers/gpe/modes/generators.hpp"

#include <numbers>
#include <ranges>

namespace quench::gpe {
namespace {

constexpr ArrayArg kMoved = ArrayArg::field("moved", kComplex);
constexpr ArrayArg kDerivative = ArrayArg::field("derivative", kComplex);
constexpr ScalarArg kShare{"share"};
constexpr ScalarArg kShareOfLever{"share_of_lever"};

// A component with less of the norm than this may be left over from finding the state.
constexpr double kTrace = 1e-8;

}  // namespace

Generators::Generators(BlockAlgebra& algebra, const Hamiltonian& hamiltonian, FieldSet psi)
    : algebra_(algebra), hamiltonian_(hamiltonian), psi_(std::move(psi)) {}

// derivative += (share + share_of_lever lever) d moved / d axis. A translation is by the length of
// the box over 2 pi, so that every generator is a pure number.
void Generators::add_derivative(int motion, const FieldSet& x, const FieldSet& image) {
  const Kinetic& kinetic = hamiltonian_.kinetic;
  Domain& domain = algebra_.domain();
  for (const int axis : std::views::reverse(kinetic.axes())) {
    if (motion == kRotation ? axis == 2 : axis != motion) continue;
    if (!along_[axis]) {
      const Expr length = kShare * (domain.grid().length(axis) / (2 * std::numbers::pi)) +
                          (domain.grid().dimensions > 1 ? kShareOfLever * Kinetic::lever(axis) : 0);
      SpectralPipeline& sweep = along_[axis].emplace(domain, "generator");
      sweep.carry({kMoved.value()}, {kDerivative}).forward(axis);
      sweep.multiply({Value(0, length * kinetic.wavenumber(axis) * (1 / kinetic.points(axis)))});
      sweep.inverse(axis).assign({Value::carried() + kDerivative.value()}).store().end();
    }
    const double turns = motion == kRotation ? 1 : 0;
    for (std::size_t a = 0; a < x.size(); ++a) {
      along_[axis]->run(
          {{kMoved, x[a]}, {kDerivative, image[a]}, {kShare, 1 - turns}, {kShareOfLever, turns}});
    }
  }
}

BlockAlgebra::Operator Generators::relative_rotation() {
  Vector turned = algebra_.make();
  Vector phase = algebra_.make();
  algebra_.assign(pointers(turned), 0, psi_);
  add_derivative(kRotation, psi_, pointers(turned));
  algebra_.assign(pointers(phase), kI, psi_);
  const double all = algebra_.product(psi_, psi_);
  std::vector windings(psi_.size(), algebra_.product(pointers(phase), pointers(turned)) / all);
  for (std::size_t a = 0; a < psi_.size(); ++a) {
    const double own = algebra_.product({psi_[a]}, {psi_[a]});
    if (own > kTrace * all) windings[a] = algebra_.product({&phase[a]}, {&turned[a]}) / own;
  }
  return [this, windings](const FieldSet& x, const FieldSet& image) {
    for (std::size_t a = 0; a < x.size(); ++a)
      algebra_.assign({image[a]}, -kI * windings[a], {x[a]});
    add_derivative(kRotation, x, image);
  };
}

}  // namespace quench::gpe
