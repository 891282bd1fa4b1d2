// The baseline of a split step on the CPU.
#include <fftw3.h>
#include <omp.h>

#include <complex>
#include <numbers>
#include <stdexcept>

#include "app/bench/baselines.hpp"
#include "solvers/gpe/problem.hpp"

namespace quench::app {
namespace {

using Complex = std::complex<double>;

using WholePlan = std::shared_ptr<std::remove_pointer_t<fftw_plan>>;

// Planning overwrites the data. FFTW's wisdom is dropped afterwards, because it would change later
// plans and so their rounding.
WholePlan measure_plan(const Index3& points, Complex* data, int sign) {
  if (fftw_init_threads() == 0) throw std::runtime_error("FFTW could not start its threads");
  fftw_plan_with_nthreads(omp_get_max_threads());
  auto* const array = reinterpret_cast<fftw_complex*>(data);
  fftw_plan plan = fftw_plan_dft_3d(static_cast<int>(points[2]), static_cast<int>(points[1]),
                                    static_cast<int>(points[0]), array, array, sign, FFTW_MEASURE);
  fftw_plan_with_nthreads(1);
  fftw_forget_wisdom();
  if (plan == nullptr) throw std::runtime_error("FFTW has no plan for this grid");
  return {plan, fftw_destroy_plan};
}

// The potential is the benchmark deck's, r^2 / 2.
class FftwStep final : public Baseline {
 public:
  FftwStep(const gpe::GpeProblem& problem, Field& psi)
      : points_(problem.grid().points),
        dt_(problem.stages.front().dt()),
        g_(problem.models.front().g[0][0].value.re.constant()),
        psi_(reinterpret_cast<Complex*>(psi.memory())) {
    const std::vector<Complex> initial(psi_, psi_ + problem.grid().whole().points());
    forward_ = measure_plan(points_, psi_, FFTW_FORWARD);
    inverse_ = measure_plan(points_, psi_, FFTW_BACKWARD);
    std::ranges::copy(initial, psi_);

    for (int axis = 0; axis < kAxes; ++axis) {
      const Index n = points_[axis];
      for (Index i = 0; i < n; ++i) {
        const double k = 2 * std::numbers::pi / problem.grid().length(axis) *
                         static_cast<double>(std::min(i, n - i));
        const double x = problem.grid().coordinate(axis, i);
        kinetic_[axis].push_back(std::polar(1 / static_cast<double>(n), -dt_ * k * k / 2));
        trap_[axis].push_back(x * x / 2);
      }
    }
  }

  void advance(Index steps) override {
    for (; steps > 0; --steps) {
      fftw_execute(forward_.get());
      for_each_point([&](Complex& psi, Index x, Index y, Index z) {
        psi *= kinetic_[0][x] * (kinetic_[1][y] * kinetic_[2][z]);
      });
      fftw_execute(inverse_.get());
      for_each_point([&](Complex& psi, Index x, Index y, Index z) {
        const double density = psi.real() * psi.real() + psi.imag() * psi.imag();
        psi *= std::polar(1.0, -dt_ * (trap_[0][x] + trap_[1][y] + trap_[2][z] + g_ * density));
      });
    }
  }

 private:
  template <class Update>
  void for_each_point(Update update) {
#pragma omp parallel for
    for (Index row = 0; row < points_[1] * points_[2]; ++row) {
      const Index y = row % points_[1];
      const Index z = row / points_[1];
      for (Index x = 0; x < points_[0]; ++x) update(psi_[row * points_[0] + x], x, y, z);
    }
  }

  Index3 points_;
  double dt_;
  double g_;
  Complex* psi_;
  WholePlan forward_;
  WholePlan inverse_;
  std::array<std::vector<Complex>, kAxes> kinetic_;
  std::array<std::vector<double>, kAxes> trap_;
};

}  // namespace

std::unique_ptr<Baseline> make_fftw_step(const Problem& problem, Field& psi) {
  return std::make_unique<FftwStep>(dynamic_cast<const gpe::GpeProblem&>(problem), psi);
}

}  // namespace quench::app
