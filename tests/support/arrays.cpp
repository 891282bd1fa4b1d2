#include "tests/support/arrays.hpp"

#include <algorithm>
#include <limits>
#include <random>

namespace quench::test {
namespace {

template <class Real>
void write(Backend& backend, std::byte* data, bool complex, const Values& values) {
  std::vector<Real> parts;
  for (const Complex& value : values) {
    parts.push_back(static_cast<Real>(value.real()));
    if (complex) parts.push_back(static_cast<Real>(value.imag()));
  }
  const auto bytes = std::as_bytes(std::span(parts));
  backend.copy(data, bytes.data(), std::ssize(bytes));
  backend.synchronize();
}

template <class Real>
Values read(Backend& backend, const std::byte* data, bool complex, Index count) {
  std::vector<Real> parts(complex ? 2 * count : count);
  const auto bytes = std::as_writable_bytes(std::span(parts));
  backend.copy(bytes.data(), data, std::ssize(bytes));
  backend.synchronize();
  Values values(count);
  for (Index i = 0; i < count; ++i) {
    values[i] = complex ? Complex(parts[2 * i], parts[2 * i + 1]) : Complex(parts[i]);
  }
  return values;
}

}  // namespace

Array::Array(Backend& backend, const ArrayType& type, const Index3& count, const Values& values)
    : backend_(backend),
      type_(type),
      bytes_(type.bytes(count)),
      memory_(backend.allocate(bytes_)),
      view_(View::dense(memory_.get(), type, count)) {
  if (values.empty()) return;
  (type.precision == Precision::kDouble ? write<double> : write<float>)(backend, view_.data,
                                                                        type.complex, values);
}

Values Array::values() const {
  return read_values(backend_, view_.data, type_, bytes_ / type_.element_bytes());
}

Values read_values(Backend& backend, const std::byte* data, const ArrayType& type, Index count) {
  return (type.precision == Precision::kDouble ? read<double> : read<float>)(backend, data,
                                                                             type.complex, count);
}

Values random_values(Index count, std::uint64_t seed) {
  std::mt19937_64 engine(seed);
  std::uniform_real_distribution<float> draw(-1, 1);
  Values values(count);
  for (Complex& value : values) value = {draw(engine), draw(engine)};
  return values;
}

double relative_error(const Values& actual, const Values& expected) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  if (actual.size() != expected.size()) return kInfinity;
  double error = 0;
  double scale = 0;
  for (std::size_t i = 0; i < actual.size(); ++i) {
    const double difference = std::abs(actual[i] - expected[i]);
    if (std::isnan(difference)) return kInfinity;
    error = std::max(error, difference);
    scale = std::max(scale, std::abs(expected[i]));
  }
  return error / scale;
}

}  // namespace quench::test
