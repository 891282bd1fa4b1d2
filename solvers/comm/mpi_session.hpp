// The lifetime of MPI in this process, and what its library says of itself.
#pragma once

#include <optional>
#include <string>

namespace quench {

// Starts and ends MPI. Only the thread that makes it may communicate.
class MpiSession {
 public:
  MpiSession();
  MpiSession(const MpiSession&) = delete;
  MpiSession& operator=(const MpiSession&) = delete;
  ~MpiSession();

  // Throws an InputError if srun started several tasks that MPI has not joined into one world.
  void require_whole_launch() const;

  [[noreturn]] static void abort(int status);
  static std::string library_version();
  // Whether MPI was built for device pointers, and has that switched on. Nothing if this MPI has no
  // way to say.
  static std::optional<bool> is_cuda_aware();
  static std::string node_name();

 private:
  long tasks_of_srun_;  // 0 unless srun started this very process
};

}  // namespace quench
