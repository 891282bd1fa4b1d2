#include "tests/support/devices.hpp"

#include <array>

#include "kernels/cpu/backend.hpp"
#include "kernels/cuda/backend.hpp"
#include "tests/emulator/emulated_backend.hpp"

namespace quench::test {

std::ostream& operator<<(std::ostream& stream, Device device) {
  constexpr std::array kNames{"Cpu", "CpuLibrary", "EmulatedForward", "EmulatedReverse",
                              "Gpu", "GpuLibrary"};
  return stream << kNames.at(static_cast<std::size_t>(device));
}

void OnDevice::SetUp() {
  using enum Device;
  const Device device = GetParam();
  const FftChoice fft =
      device == kCpuLibrary || device == kGpuLibrary ? FftChoice::kLibrary : FftChoice::kAuto;
  if (device == kCpu || device == kCpuLibrary) {
    backend_ = cpu::make_backend(fft);
  } else if (device == kEmulatedForward || device == kEmulatedReverse) {
    backend_ = std::make_unique<emulator::EmulatedBackend>(
        device == kEmulatedForward ? emulator::Order::kForward : emulator::Order::kReverse);
  } else {
    const cuda::Survey survey = cuda::find_gpus();
    if (survey.gpus.empty()) GTEST_SKIP() << "no GPU: " << survey.why_none;
    backend_ = cuda::make_backend(survey.gpus.front(), fft);
  }
}

}  // namespace quench::test
