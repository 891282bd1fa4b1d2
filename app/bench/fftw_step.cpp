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

template <class Update>
void for_each_point(const Index3& points, Complex* values, Update update) {
#pragma omp parallel for
  for (Index row = 0; row < points[1] * points[2]; ++row) {
    const Index y = row % points[1];
    const Index z = row / points[1];
    for (Index x = 0; x < points[0]; ++x) update(values[row * points[0] + x], x, y, z);
  }
}

}  // namespace

// The potential is the benchmark deck's, r^2 / 2.
Timing time_fftw_step(const Problem& problem, Backend& cpu, Field& psi) {
  const Grid& grid = problem.grid();
  const double dt = problem.stages.front().dt();
  const gpe::Model& model = dynamic_cast<const gpe::GpeProblem&>(problem).models.front();
  const double g = model.g[0][0].value.re.constant();
  auto* const values = reinterpret_cast<Complex*>(psi.memory());
  const std::vector<Complex> initial(values, values + grid.whole().points());
  const WholePlan forward = measure_plan(grid.points, values, FFTW_FORWARD);
  const WholePlan inverse = measure_plan(grid.points, values, FFTW_BACKWARD);
  std::ranges::copy(initial, values);

  std::array<std::vector<Complex>, kAxes> kinetic;
  std::array<std::vector<double>, kAxes> trap;
  for (int axis = 0; axis < kAxes; ++axis) {
    const Index n = grid.points[axis];
    for (Index i = 0; i < n; ++i) {
      const double k =
          2 * std::numbers::pi / grid.length(axis) * static_cast<double>(std::min(i, n - i));
      const double x = grid.coordinate(axis, i);
      kinetic[axis].push_back(std::polar(1 / static_cast<double>(n), -dt * k * k / 2));
      trap[axis].push_back(x * x / 2);
    }
  }

  return time_repeated(cpu, [&](Index steps) {
    for (; steps > 0; --steps) {
      fftw_execute(forward.get());
      for_each_point(grid.points, values, [&](Complex& value, Index x, Index y, Index z) {
        value *= kinetic[0][x] * (kinetic[1][y] * kinetic[2][z]);
      });
      fftw_execute(inverse.get());
      for_each_point(grid.points, values, [&](Complex& value, Index x, Index y, Index z) {
        const double density = value.real() * value.real() + value.imag() * value.imag();
        value *= std::polar(1.0, -dt * (trap[0][x] + trap[1][y] + trap[2][z] + g * density));
      });
    }
  });
}

}  // namespace quench::app
