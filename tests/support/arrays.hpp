// Arrays on a back end that tests fill and read as complex doubles.
#pragma once

#include <complex>
#include <cstdint>
#include <span>
#include <vector>

#include "kernels/backend.hpp"

namespace quench::test {

using Complex = std::complex<double>;
using Values = std::vector<Complex>;

constexpr ArrayType kComplex{};
constexpr ArrayType kReal{.complex = false};

class Array {
 public:
  Array(Backend& backend, const ArrayType& type, const Index3& count, const Values& values = {});

  [[nodiscard]] const View& view() const { return view_; }
  [[nodiscard]] Values values() const;

 private:
  Backend& backend_;
  ArrayType type_;
  Index bytes_;
  Buffer memory_;
  View view_;
};

Values read_values(Backend& backend, const std::byte* data, const ArrayType& type, Index count);

// The real and imaginary parts of the values lie in (-1, 1), and single precision holds them
// exactly.
Values random_values(Index count, std::uint64_t seed);

// Returns the largest difference over the largest expected modulus, or infinity if a value is NaN.
double relative_error(const Values& actual, const Values& expected);

// Calls visit(point, its index in a dense array) for each point of a box.
template <class Visit>
void for_each_point(const Index3& count, Visit visit) {
  for (Index i = 0; i < count[0] * count[1] * count[2]; ++i) {
    visit(Index3{i % count[0], i / count[0] % count[1], i / count[0] / count[1]}, i);
  }
}

}  // namespace quench::test
