#include "kernels/cuda/runtime/cufft.hpp"

#include <cufft.h>
#include <fmt/format.h>

#include <functional>
#include <numeric>
#include <optional>
#include <stdexcept>
#include <utility>

namespace quench::cuda {
namespace {

void check_cufft(cufftResult result, const char* action) {
  if (result != CUFFT_SUCCESS) {
    throw std::runtime_error(
        fmt::format("cuFFT failed {}: error {}", action, static_cast<int>(result)));
  }
}

class PlanHandle {
 public:
  PlanHandle() { check_cufft(cufftCreate(&handle_), "to create a plan"); }
  PlanHandle(const PlanHandle&) = delete;
  PlanHandle& operator=(const PlanHandle&) = delete;
  ~PlanHandle() { cufftDestroy(handle_); }

  [[nodiscard]] cufftHandle get() const { return handle_; }

 private:
  cufftHandle handle_ = 0;
};

// The work area is the back end's scratch memory, so that all plans share it and it counts towards
// the peak.
class CuFft final : public Fft {
 public:
  CuFft(Backend& backend, const FftSpec& spec, Stream& stream)
      : backend_(backend), stream_(stream), precision_(spec.precision) {
    std::vector<long long> lengths(spec.lengths.rbegin(), spec.lengths.rend());
    const long long points = std::reduce(lengths.begin(), lengths.end(), 1LL, std::multiplies{});
    if (points == 1) return;
    const long long stride = spec.interleaved ? spec.batch : 1;
    const long long distance = spec.interleaved ? 1 : points;
    const cufftHandle plan = plan_.emplace().get();
    check_cufft(cufftSetAutoAllocation(plan, 0), "to leave its work area to us");
    check_cufft(
        cufftMakePlanMany64(plan, static_cast<int>(lengths.size()), lengths.data(), lengths.data(),
                            stride, distance, lengths.data(), stride, distance,
                            precision_ == Precision::kDouble ? CUFFT_Z2Z : CUFFT_C2C, spec.batch,
                            &work_bytes_),
        "to plan a transform");
    take_work_area();
    check_cufft(cufftSetStream(plan, stream.flush()), "to take a stream");
  }

  void run(std::byte* data, Direction direction) override {
    if (!plan_) return;
    take_work_area();
    stream_.flush();
    const int sign = direction == Direction::kForward ? CUFFT_FORWARD : CUFFT_INVERSE;
    auto* const doubles = reinterpret_cast<cufftDoubleComplex*>(data);
    auto* const singles = reinterpret_cast<cufftComplex*>(data);
    check_cufft(precision_ == Precision::kDouble
                    ? cufftExecZ2Z(plan_->get(), doubles, doubles, sign)
                    : cufftExecC2C(plan_->get(), singles, singles, sign),
                "to transform");
  }

 private:
  void take_work_area() {
    if (work_bytes_ == 0) return;
    std::byte* const work =
        backend_.scratch(static_cast<Index>(work_bytes_), Backend::Scratch::kFftLibrary);
    if (std::exchange(work_, work) != work)
      check_cufft(cufftSetWorkArea(plan_.value().get(), work), "to take its work area");
  }

  Backend& backend_;
  Stream& stream_;
  Precision precision_;
  std::size_t work_bytes_ = 0;
  std::byte* work_ = nullptr;
  std::optional<PlanHandle> plan_;  // none for a single point, which is its own transform
};

}  // namespace

std::unique_ptr<Fft> make_cufft(Backend& backend, const FftSpec& spec, Stream& stream) {
  return std::make_unique<CuFft>(backend, spec, stream);
}

}  // namespace quench::cuda
