#include "app/signals.hpp"

#include <array>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <system_error>

namespace quench::app {
namespace {

constexpr std::array kStopSignals{SIGUSR1, SIGTERM, SIGINT};

std::atomic<int> caught = 0;
static_assert(decltype(caught)::is_always_lock_free);

void set_handler(int signal, void (*handler)(int)) {
  struct sigaction action{};
  action.sa_handler = handler;
  action.sa_flags = SA_RESTART | (signal == SIGINT ? static_cast<int>(SA_RESETHAND) : 0);
  if (sigaction(signal, &action, nullptr) != 0) {
    throw std::system_error(errno, std::generic_category(), "cannot handle signals");
  }
}

}  // namespace

void catch_signals() {
  for (const int signal : kStopSignals) set_handler(signal, [](int number) { caught = number; });
  set_handler(SIGXFSZ, SIG_IGN);
}

void release_signals() {
  for (const int signal : kStopSignals) set_handler(signal, SIG_DFL);
  if (caught != 0) std::raise(caught);
}

int caught_signal() { return caught; }

}  // namespace quench::app
