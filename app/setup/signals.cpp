// Every thread blocks the signals, and one waits for them, because a handler can be replaced: MPI's
// start may load an OpenCL driver, whose LLVM takes SIGUSR1 for itself.
#include "app/setup/signals.hpp"

#include <pthread.h>

#include <atomic>
#include <csignal>
#include <system_error>
#include <thread>
#include <vector>

namespace quench::app {
namespace {

std::atomic<int> caught = 0;
std::atomic<bool> is_released = false;

void check(int error) {
  if (error != 0) throw std::system_error(error, std::generic_category(), "cannot handle signals");
}

sigset_t set_of(const std::vector<int>& signals) {
  sigset_t set;
  sigemptyset(&set);
  for (const int signal : signals) sigaddset(&set, signal);
  return set;
}

// Gives a signal its usual effect, by unblocking it in this thread for a moment.
void let_through(int signal) {
  const sigset_t set = set_of({signal});
  std::raise(signal);
  check(pthread_sigmask(SIG_UNBLOCK, &set, nullptr));
  check(pthread_sigmask(SIG_BLOCK, &set, nullptr));
}

}  // namespace

void catch_signals() {
  // A blocked signal arrives even if it is ignored, so SIGHUP is left alone under nohup.
  struct sigaction on_hangup{};
  check(sigaction(SIGHUP, nullptr, &on_hangup) == 0 ? 0 : errno);
  sigset_t awaited = set_of({SIGUSR1, SIGTERM, SIGINT, SIGXCPU});
  if (on_hangup.sa_handler != SIG_IGN) sigaddset(&awaited, SIGHUP);
  const sigset_t of_writes = set_of({SIGXFSZ, SIGPIPE});
  check(pthread_sigmask(SIG_BLOCK, &awaited, nullptr));
  check(pthread_sigmask(SIG_BLOCK, &of_writes, nullptr));
  std::thread([awaited] {
    for (int signal = 0; sigwait(&awaited, &signal) == 0;) {
      const bool is_repeated = caught.exchange(signal) == SIGINT && signal == SIGINT;
      if (is_released || is_repeated) let_through(signal);
    }
  }).detach();
}

void release_signals() {
  is_released = true;
  const sigset_t closed_pipe = set_of({SIGPIPE});
  check(pthread_sigmask(SIG_UNBLOCK, &closed_pipe, nullptr));
  if (caught != 0) let_through(caught);
}

int caught_signal() { return caught; }

}  // namespace quench::app
