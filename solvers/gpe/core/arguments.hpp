// The arguments and results that a condensate's kernels share. kPsi[a] is component a.
#pragma once

#include "solvers/exec/spectral_pipeline.hpp"
#include "solvers/gpe/core/model.hpp"
#include "solvers/stage/restart_state.hpp"
#include "solvers/stage/state.hpp"

namespace quench::gpe {

constexpr ArrayArg kPsi = kState.as(kComplex);
// The fields in which LongRange convolves, and leaves its potentials.
constexpr ArrayArg kLongRangeWork = ArrayArg::field("long_range_work", kComplex);

constexpr ScalarArg kMu{"mu"};  // the chemical potential, by component

constexpr ResultName kNorm{"norm"};
constexpr ResultName kKinetic{"kinetic"};  // the kinetic energy, without the frame's terms
constexpr ResultName kAngularMomentum{"angular_momentum"};
constexpr ResultName kDrift{"drift"};  // the energy -frame_velocity . p

// The family's member for each component.
inline std::vector<ArrayArg> members(const ArrayArg& family, int components) {
  std::vector<ArrayArg> all;
  while (std::ssize(all) < components) all.push_back(family[std::ssize(all)]);
  return all;
}

inline Values loads(const ArrayArg& family, int components) {
  return SpectralPipeline::values_of(members(family, components));
}

// The components under the names "psi", or "psi1", "psi2" and so on.
inline RestartState restart_state_of(const std::string& name, const FieldSet& components) {
  RestartState state;
  const auto count = static_cast<int>(components.size());
  for (int a = 0; a < count; ++a) state.fields[component_name(name, a, count)] = components[a];
  return state;
}

}  // namespace quench::gpe
