// SIGUSR1, SIGTERM, SIGINT, SIGHUP and SIGXCPU ask a run to stop. They are caught from the start of
// the process, because one that comes during start-up must not kill it.
#pragma once

namespace quench::app {

// Call before any thread starts. A second SIGINT takes its usual effect. Also turns a write to a
// closed pipe, or past the limit on file sizes, from a signal into a failed write.
void catch_signals();
// Gives signals their usual effect again, including one that has already come. It is for commands
// that have nothing to save.
void release_signals();

// Returns the last stopping signal that has come, or 0.
int caught_signal();

}  // namespace quench::app
