#include "kernels/cpu/fftw_plan.hpp"

#include <fftw3.h>

#include <stdexcept>
#include <string>

#include "kernels/cpu/aligned.hpp"

namespace quench::cpu {
namespace {

template <class Real>
struct Fftw;

template <>
struct Fftw<double> {
  using Element = fftw_complex;
  using Plan = fftw_plan;
  static constexpr unsigned kFlags = FFTW_ESTIMATE;
  static constexpr auto kMake = fftw_plan_guru64_dft;
  static constexpr auto kExecute = fftw_execute_dft;
  static constexpr auto kDestroy = fftw_destroy_plan;
};

template <>
struct Fftw<float> {
  using Element = fftwf_complex;
  using Plan = fftwf_plan;
  static constexpr unsigned kFlags = FFTW_ESTIMATE | FFTW_UNALIGNED;
  static constexpr auto kMake = fftwf_plan_guru64_dft;
  static constexpr auto kExecute = fftwf_execute_dft;
  static constexpr auto kDestroy = fftwf_destroy_plan;
};

}  // namespace

template <class Real>
FftwPlan<Real>::FftwPlan(const LineLayout& layout, Direction direction, bool in_place) {
  using Library = Fftw<Real>;
  using Element = typename Library::Element;
  const fftw_iodim64 along{layout.length, layout.stride, layout.stride};
  const fftw_iodim64 across{layout.lines, layout.distance, layout.distance};
  // FFTW_ESTIMATE looks only at the arrays' addresses, so one element of each is enough.
  const AlignedArray<Element> from = make_aligned<Element>(1);
  const AlignedArray<Element> to = make_aligned<Element>(1);
  const auto plan = Library::kMake(1, &along, 1, &across, from.get(), (in_place ? from : to).get(),
                                   direction == Direction::kForward ? FFTW_FORWARD : FFTW_BACKWARD,
                                   Library::kFlags | FFTW_DESTROY_INPUT);
  if (plan == nullptr) {
    throw std::runtime_error("FFTW has no plan for length " + std::to_string(layout.length));
  }
  plan_.reset(plan, Library::kDestroy);
}

template <class Real>
void FftwPlan<Real>::run(std::complex<Real>* from, std::complex<Real>* to) const {
  using Library = Fftw<Real>;
  Library::kExecute(static_cast<typename Library::Plan>(plan_.get()),
                    reinterpret_cast<typename Library::Element*>(from),
                    reinterpret_cast<typename Library::Element*>(to));
}

template class FftwPlan<float>;
template class FftwPlan<double>;

}  // namespace quench::cpu
