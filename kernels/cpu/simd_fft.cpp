// A mixed-radix Cooley-Tukey FFT on SIMD lanes. kernels/twiddles.hpp explains the sine transform.
#include "kernels/cpu/simd_fft.hpp"

#include <algorithm>
#include <array>
#include <numbers>

#include "kernels/cpu/lanes.hpp"
#include "kernels/twiddles.hpp"

namespace quench::cpu {
namespace {

// The radices of the stages. Their product falls short of a length that has a prime factor above 7.
// The largest goes last, where no twiddles compete for registers.
std::vector<int> radices_of(Index length) {
  std::vector<int> radices;
  for (const int radix : {8, 4, 2, 7, 5, 3}) {
    const auto leaves_a_lone_two = [&] { return radix == 8 && length % 32 == 16; };
    for (; length % radix == 0 && !leaves_a_lone_two(); length /= radix) radices.push_back(radix);
  }
  std::ranges::sort(radices);
  return radices;
}

// v[k] = sum over j of v[j] exp(Sign 2 pi i j k / R), for a power of two up to 8.
template <int Sign, std::size_t R, class Z>
void even_butterfly(std::array<Z, R>& v) {
  if constexpr (R > 1) {
    std::array<Z, R / 2> even;
    std::array<Z, R / 2> odd;
    for (std::size_t k = 0; k < R / 2; ++k) {
      even[k] = v[2 * k];
      odd[k] = v[2 * k + 1];
    }
    even_butterfly<Sign>(even);
    even_butterfly<Sign>(odd);
    for (std::size_t k = 0; k < R / 2; ++k) {
      Z term = 4 * k >= R ? odd[k].template times_i<Sign>() : odd[k];
      if (4 * k % R != 0) term = (term + term.template times_i<Sign>()) * (std::numbers::sqrt2 / 2);
      v[k] = even[k] + term;
      v[k + R / 2] = even[k] - term;
    }
  }
}

// The butterfly of an odd radix R. Inputs j and R-j enter only as their sum and their difference.
template <int Sign, std::size_t R, class Z>
void odd_butterfly(std::array<Z, R>& v, const Complex* roots) {
  const std::array<Z, R> u = v;
  for (std::size_t k = 1; 2 * k < R; ++k) {
    Z even = u[0] + (u[1] + u[R - 1]) * roots[k].real();
    Z odd = (u[1] - u[R - 1]) * roots[k].imag();
    for (std::size_t j = 2; 2 * j < R; ++j) {
      even = even + (u[j] + u[R - j]) * roots[j * k % R].real();
      odd = odd + (u[j] - u[R - j]) * roots[j * k % R].imag();
    }
    v[0] = v[0] + (u[k] + u[R - k]);
    v[k] = even + odd.template times_i<-Sign>();
    v[R - k] = even - odd.template times_i<-Sign>();
  }
}

struct StageRun {
  Index count;  // the number of values
  Index span;
  const Complex* roots;
  const Complex* twiddles;
};

// One stage of butterflies. The forward transform twiddles their outputs, and the inverse their
// inputs.
template <int Sign, std::size_t R, bool Twiddles, class Z>
void butterflies(Z* values, StageRun run) {
  const Index span = Twiddles ? run.span : 1;
  for (Z* group = values; group < values + run.count; group += R * span) {
    for (Index b = 0; b < span; ++b) {
      const Complex* const twiddles = run.twiddles + b * (R - 1);
      std::array<Z, R> v;
#pragma GCC unroll 8
      for (std::size_t r = 0; r < R; ++r) {
        const Z& value = group[b + r * span];
        v[r] = Twiddles && Sign > 0 && r > 0 ? value * conj(twiddles[r - 1]) : value;
      }
      if constexpr (R % 2 == 0) {
        even_butterfly<Sign>(v);
      } else {
        odd_butterfly<Sign>(v, run.roots);
      }
#pragma GCC unroll 8
      for (std::size_t r = 0; r < R; ++r)
        group[b + r * span] = Twiddles && Sign < 0 && r > 0 ? v[r] * twiddles[r - 1] : v[r];
    }
  }
}

template <std::size_t R>
void run_radix(int lanes, int sign, std::byte* data, const StageRun& run) {
  on_lanes(lanes, data, [=](auto* values) {
    if (sign < 0) {
      run.span > 1 ? butterflies<-1, R, true>(values, run) : butterflies<-1, R, false>(values, run);
    } else {
      run.span > 1 ? butterflies<+1, R, true>(values, run) : butterflies<+1, R, false>(values, run);
    }
  });
}

}  // namespace

bool SimdFft::takes(Index length) {
  for (const int radix : radices_of(length)) length /= radix;
  return length == 1;
}

SimdFft::SimdFft(Index length, Basis basis, int lanes)
    : lanes_(lanes), point_slots_(length), mode_slots_(length) {
  for (Index span = length; const int radix : radices_of(length)) {
    Stage& stage = stages_.emplace_back(Stage{radix, span /= radix, {}, {}});
    for (int k = 0; k < radix; ++k) stage.roots.push_back(root_of_unity(k, radix));
    for (Index b = 0; b < span; ++b) {
      for (int r = 1; r < radix; ++r) stage.twiddles.push_back(root_of_unity(b * r, span * radix));
    }
  }
  const bool is_sine = basis == Basis::kSine;
  if (is_sine) sine_mixing_ = sine_mixing_factors(length);
  const int n = static_cast<int>(length);
  for (int i = 0; i < n; ++i) {
    const int reordered = i % 2 == 0 ? i / 2 : n - 1 - i / 2;
    point_slots_[i] = is_sine ? reordered : i;
    for (int digits = is_sine ? n - 1 - i : i; const Stage& stage : stages_) {
      mode_slots_[i] += digits % stage.radix * static_cast<int>(stage.span);
      digits /= stage.radix;
    }
  }
}

void SimdFft::run(Direction direction, std::byte* batch) const {
  const bool is_sine = !sine_mixing_.empty();
  if (direction == Direction::kForward) {
    if (is_sine) negate_odd_points(batch);
    transform(-1, batch, 0);
    if (is_sine) mix_opposite_modes(direction, batch);
  } else {
    if (is_sine) mix_opposite_modes(direction, batch);
    transform(+1, batch, 0);
    if (is_sine) negate_odd_points(batch);
  }
}

// A stage splits the transform into shorter ones. The recursion is depth first until a transform
// fits the first-level cache, and then goes stage by stage.
void SimdFft::transform(int sign, std::byte* values, std::size_t stage) const {
  constexpr Index kCachedBytes = 16 << 10;
  if (stage == stages_.size()) return;
  const Stage& first = stages_[stage];
  const Index count = first.radix * first.span;
  const Index part_bytes = first.span * lanes_ * Index{sizeof(Complex)};
  if (first.radix * part_bytes <= kCachedBytes) {
    for (std::size_t i = stage; i < stages_.size(); ++i)
      run_stage(sign, values, count, stages_[sign < 0 ? i : stages_.size() - 1 - (i - stage)]);
    return;
  }
  if (sign < 0) run_stage(sign, values, count, first);
  for (int part = 0; part < first.radix; ++part)
    transform(sign, values + part * part_bytes, stage + 1);
  if (sign > 0) run_stage(sign, values, count, first);
}

void SimdFft::run_stage(int sign, std::byte* values, Index count, const Stage& stage) const {
  const StageRun run{count, stage.span, stage.roots.data(), stage.twiddles.data()};
  switch (stage.radix) {
    case 2: run_radix<2>(lanes_, sign, values, run); break;
    case 3: run_radix<3>(lanes_, sign, values, run); break;
    case 4: run_radix<4>(lanes_, sign, values, run); break;
    case 5: run_radix<5>(lanes_, sign, values, run); break;
    case 7: run_radix<7>(lanes_, sign, values, run); break;
    default: run_radix<8>(lanes_, sign, values, run);
  }
}

void SimdFft::negate_odd_points(std::byte* batch) const {
  on_lanes(lanes_, batch, [n = length()](auto* values) {
    for (Index slot = (n + 1) / 2; slot < n; ++slot) values[slot] = -values[slot];
  });
}

void SimdFft::mix_opposite_modes(Direction direction, std::byte* batch) const {
  on_lanes(lanes_, batch, [&, n = length()](auto* values) {
    const auto bin = [&](Index k) -> auto& { return values[mode_slots_[n - 1 - k]]; };
    const auto mixed = [&](Index k) {
      const auto& own = bin(k);
      const auto& opposite = bin(n - k);
      const Complex& u = sine_mixing_[k];
      return direction == Direction::kForward ? own * u + opposite * conj(u)
                                              : (own + opposite.template times_i<-1>()) * conj(u);
    };
    for (Index k = 1; 2 * k <= n; ++k) {
      const auto low = mixed(k);
      bin(n - k) = mixed(n - k);
      bin(k) = low;
    }
  });
}

}  // namespace quench::cpu
