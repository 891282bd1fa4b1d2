#include "solvers/domain/communicator.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <cstdlib>
#include <filesystem>
#include <numeric>
#include <thread>

#include "solvers/errors.hpp"

#if defined(OPEN_MPI)
#include <mpi-ext.h>
#endif

namespace quench {
namespace {

void check(int result, const char* action) {
  if (result == MPI_SUCCESS) return;
  std::array<char, MPI_MAX_ERROR_STRING> cause{};
  int length = 0;
  MPI_Error_string(result, cause.data(), &length);
  throw std::runtime_error(fmt::format("MPI failed {}: {}", action, cause.data()));
}

}  // namespace

MpiSession::MpiSession() {
  // Started without mpirun, Open MPI would launch a daemon that only spawning needs.
  setenv("OMPI_MCA_ess_singleton_isolated", "1", 0);
  // Such processes would all share one folder, and each removes it from under those that start.
  if (std::getenv("PMIX_RANK") == nullptr && std::getenv("PMI_RANK") == nullptr) {
    std::error_code no_folder;  // which leaves the working directory
    const std::filesystem::path own = std::filesystem::temp_directory_path(no_folder) /
                                      fmt::format("quench.{}.{}", getuid(), getpid());
    setenv("OMPI_MCA_orte_top_session_dir", own.c_str(), 0);
  }
  int provided = 0;
  check(MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &provided), "to start");
  check(MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN), "to report errors");
}

MpiSession::~MpiSession() { MPI_Finalize(); }

void MpiSession::abort(int status) {
  MPI_Abort(MPI_COMM_WORLD, status);
  std::_Exit(status);
}

std::string MpiSession::library_version() {
  std::array<char, MPI_MAX_LIBRARY_VERSION_STRING> text{};
  int length = 0;
  check(MPI_Get_library_version(text.data(), &length), "to give its version");
  const std::string version = text.data();
  return version.substr(0, version.find_first_of(",\n"));
}

bool MpiSession::is_cuda_aware() {
#if defined(MPIX_CUDA_AWARE_SUPPORT)
  return MPIX_Query_cuda_support() == 1;
#else
  return false;
#endif
}

Communicator::Communicator(MPI_Comm handle, bool owned)
    : handle_(new MPI_Comm(handle), [owned](MPI_Comm* held) {
        const std::unique_ptr<MPI_Comm> storage(held);
        if (owned) MPI_Comm_free(held);
      }) {
  check(MPI_Comm_rank(handle, &rank_), "to give the rank");
  check(MPI_Comm_size(handle, &size_), "to count the ranks");
}

Communicator Communicator::world() { return {MPI_COMM_WORLD, false}; }
Communicator Communicator::self() { return {MPI_COMM_SELF, false}; }

std::optional<Communicator> Communicator::first(int count) const {
  MPI_Comm part = MPI_COMM_NULL;
  check(MPI_Comm_split(handle(), rank_ < count ? 0 : MPI_UNDEFINED, rank_, &part), "to split");
  if (part == MPI_COMM_NULL) return std::nullopt;
  return Communicator(part, true);
}

Communicator Communicator::on_this_node() const {
  MPI_Comm node = MPI_COMM_NULL;
  check(MPI_Comm_split_type(handle(), MPI_COMM_TYPE_SHARED, rank_, MPI_INFO_NULL, &node),
        "to find the node's ranks");
  return {node, true};
}

std::vector<double> Communicator::fold(std::span<const double> values,
                                       std::span<const Fold> folds) const {
  if (size_ == 1) return {values.begin(), values.end()};
  const int count = static_cast<int>(values.size());
  std::vector<double> all(values.size() * size_);
  check(MPI_Allgather(values.data(), count, MPI_DOUBLE, all.data(), count, MPI_DOUBLE, handle()),
        "to gather totals");
  for (std::size_t i = count; i < all.size(); ++i) {
    all[i % count] = combine(folds[i % count], all[i % count], all[i]);
  }
  all.resize(count);
  return all;
}

double Communicator::fold(double value, Fold kind) const {
  return fold(std::span(&value, 1), std::span(&kind, 1)).front();
}

std::vector<double> Communicator::gather(std::span<const double> values) const {
  const int count = static_cast<int>(values.size());
  std::vector<int> counts(size_);
  check(MPI_Allgather(&count, 1, MPI_INT, counts.data(), 1, MPI_INT, handle()), "to gather counts");
  std::vector<int> starts(size_);
  std::exclusive_scan(counts.begin(), counts.end(), starts.begin(), 0);
  std::vector<double> all(starts.back() + counts.back());
  check(MPI_Allgatherv(values.data(), count, MPI_DOUBLE, all.data(), counts.data(), starts.data(),
                       MPI_DOUBLE, handle()),
        "to gather values");
  return all;
}

std::string Communicator::broadcast(std::string text, int from) const {
  int length = static_cast<int>(text.size());
  check(MPI_Bcast(&length, 1, MPI_INT, from, handle()), "to broadcast");
  text.resize(length);
  check(MPI_Bcast(text.data(), length, MPI_CHAR, from, handle()), "to broadcast");
  return text;
}

int Communicator::count_matching(const std::string& key) const {
  int count = 0;
  for (int rank = 0; rank < size_; ++rank) count += broadcast(key, rank) == key ? 1 : 0;
  return count;
}

int Communicator::await_root(int value) const {
  MPI_Request request = MPI_REQUEST_NULL;
  check(MPI_Ibcast(&value, 1, MPI_INT, 0, handle(), &request), "to broadcast");
  for (int done = 0;;) {
    check(MPI_Test(&request, &done, MPI_STATUS_IGNORE), "to wait");
    if (done != 0) return value;  // NOLINT(clang-analyzer-optin.mpi.MPI-Checker): tested to its end
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
}

void Communicator::agree(const std::function<void()>& work) const {
  std::string report;  // the kind of failure as one byte, then its message
  try {
    work();
  } catch (const SharedError& error) {
    report = static_cast<char>(error.failure()) + std::string(error.what());
  } catch (const std::exception& error) {
    report = static_cast<char>(Failure::kSystem) + std::string(error.what());
  }
  const int failed = static_cast<int>(fold(report.empty() ? size_ : rank_, Fold::kMin));
  if (failed == size_) return;
  report = broadcast(report, failed);
  throw SharedError(static_cast<Failure>(report.front()), report.substr(1));
}

void Communicator::on_root(const std::function<void()>& work) const {
  agree([&] {
    if (is_root()) work();
  });
}

void Communicator::exchange(std::span<const std::byte> outgoing, int to,
                            std::span<std::byte> incoming, int from) const {
  check(MPI_Sendrecv(outgoing.data(), static_cast<int>(outgoing.size()), MPI_BYTE,
                     outgoing.empty() ? MPI_PROC_NULL : to, 0, incoming.data(),
                     static_cast<int>(incoming.size()), MPI_BYTE,
                     incoming.empty() ? MPI_PROC_NULL : from, 0, handle(), MPI_STATUS_IGNORE),
        "to exchange data");
}

Transfers Communicator::post(std::span<const Message> outgoing,
                             std::span<const Message> incoming) const {
  Transfers transfers;
  for (const auto& [bytes, peer, tag] : incoming) {
    check(MPI_Irecv(bytes.data(), static_cast<int>(bytes.size()), MPI_BYTE, peer, tag, handle(),
                    &transfers.requests_.emplace_back()),
          "to receive a halo");
  }
  for (const auto& [bytes, peer, tag] : outgoing) {
    check(MPI_Isend(bytes.data(), static_cast<int>(bytes.size()), MPI_BYTE, peer, tag, handle(),
                    &transfers.requests_.emplace_back()),
          "to send a halo");
  }
  return transfers;
}

void Transfers::wait() {
  if (requests_.empty()) return;
  check(MPI_Waitall(static_cast<int>(requests_.size()), requests_.data(), MPI_STATUSES_IGNORE),
        "to exchange halos");
  requests_.clear();
}

}  // namespace quench
