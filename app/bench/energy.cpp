#include "app/bench/energy.hpp"

#include <dlfcn.h>

#include <future>
#include <thread>

#include "app/setup/format.hpp"

namespace quench::app {
namespace {

// NVML comes with the driver, so it is loaded at run time. NVML returns 0 for success.
class EnergyCounter {
 public:
  explicit EnergyCounter(std::string uuid) {
    for (const int place : {20, 16, 12, 8}) uuid.insert(place, "-");
    is_open_ = call("nvmlInit_v2");
    has_card_ = is_open_ && call("nvmlDeviceGetHandleByUUID", ("GPU-" + uuid).c_str(), &card_);
  }
  EnergyCounter(const EnergyCounter&) = delete;
  EnergyCounter& operator=(const EnergyCounter&) = delete;
  ~EnergyCounter() {
    if (is_open_) call("nvmlShutdown");
  }

  std::optional<double> joules() {
    unsigned long long millijoules = 0;
    if (!has_card_ || !call("nvmlDeviceGetTotalEnergyConsumption", card_, &millijoules))
      return std::nullopt;
    return 1e-3 * static_cast<double>(millijoules);
  }

 private:
  template <class... Arguments>
  bool call(const char* name, Arguments... arguments) {
    void* const function = library_ ? dlsym(library_.get(), name) : nullptr;
    return function != nullptr &&
           reinterpret_cast<int (*)(Arguments...)>(function)(arguments...) == 0;
  }

  std::unique_ptr<void, int (*)(void*)> library_{dlopen("libnvidia-ml.so.1", RTLD_NOW), dlclose};
  void* card_ = nullptr;
  bool is_open_ = false;
  bool has_card_ = false;
};

// The counter is updated about ten times a second, so the time is taken between two updates.
std::optional<double> mean_watts(EnergyCounter& counter) {
  constexpr double kSeconds = 1;
  constexpr std::size_t kSettled = 2;  // earlier updates include the time before the work
  struct Reading {
    double seconds;
    double joules;
  };
  std::vector<Reading> updates;
  for (const Stopwatch stopwatch; stopwatch.seconds() < kSeconds;) {
    const std::optional<double> joules = counter.joules();
    if (!joules) return std::nullopt;
    if (updates.empty() || *joules != updates.back().joules)
      updates.push_back({stopwatch.seconds(), *joules});
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
  if (updates.size() < kSettled + 2) return std::nullopt;
  return (updates.back().joules - updates[kSettled].joules) /
         (updates.back().seconds - updates[kSettled].seconds);
}

}  // namespace

std::optional<double> watts_during(const cuda::Gpu& gpu, Backend& backend,
                                   const std::function<void()>& burst) {
  EnergyCounter counter(gpu.identity);
  std::future<std::optional<double>> watts =
      std::async(std::launch::async, mean_watts, std::ref(counter));
  while (watts.wait_for(std::chrono::seconds(0)) != std::future_status::ready) {
    burst();
    backend.synchronize();
  }
  return watts.get();
}

}  // namespace quench::app
