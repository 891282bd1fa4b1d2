// SIGUSR1, SIGTERM, SIGINT, SIGHUP and SIGXCPU ask a run to stop. They are caught from the start of
// the process, because one that comes during start-up must not kill it.
#pragma once

namespace quench::app {

// Call before any thread starts. A second SIGINT takes its usual effect. Also turns a write to a
// closed pipe, or past the limit on file sizes, from a signal into a failed write.
void catch_signals();
// For commands that have nothing to save: signals take their usual effect, also one that has come.
void release_signals();

// 0 if none has come.
int caught_signal();

}  // namespace quench::app
