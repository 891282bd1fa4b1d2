#include "solvers/comm/communicator.hpp"

#include <dlfcn.h>
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <climits>
#include <cstdlib>
#include <filesystem>
#include <numeric>
#include <thread>

#include "solvers/base/errors.hpp"

#ifdef OPEN_MPI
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

// One of the library's own switches; nothing if it has none of that name.
[[maybe_unused]] std::optional<bool> read_switch(const char* name) {
  int provided = 0;
  check(MPI_T_init_thread(MPI_THREAD_FUNNELED, &provided), "to open its settings");
  std::optional<bool> is_on;
  if (int index = 0; MPI_T_cvar_get_index(name, &index) == MPI_SUCCESS) {
    MPI_T_cvar_handle handle = MPI_T_CVAR_HANDLE_NULL;
    int count = 0;
    std::int64_t value = 0;  // room for a switch of any type
    check(MPI_T_cvar_handle_alloc(index, nullptr, &handle, &count), "to find a setting");
    check(MPI_T_cvar_read(handle, &value), "to read a setting");
    check(MPI_T_cvar_handle_free(&handle), "to release a setting");
    is_on = value != 0;
  }
  check(MPI_T_finalize(), "to close its settings");
  return is_on;
}

long number_in_environment(const char* name) {
  const char* const text = std::getenv(name);
  return text != nullptr ? std::strtol(text, nullptr, 10) : 0;
}

// mpirun may start its daemons through srun, and its ranks then inherit their variables.
long tasks_started_by_srun() {
  const bool is_under_mpirun = number_in_environment("OMPI_COMM_WORLD_SIZE") > 0 ||
                               number_in_environment("MPI_LOCALNRANKS") > 0;
  return is_under_mpirun ? 0 : number_in_environment("SLURM_STEP_NUM_TASKS");
}

// glibc moves its list of global libraries once nine have been added, and does not fence that
// against a thread that binds a symbol. Debian's Open MPI 4.1 adds its tenth just as its first
// thread starts, which crashes a rare launch. A list that is begun without a new library has one
// place fewer, so it moves before that thread exists.
void begin_list_of_global_libraries() {
  if (void* const loaded = dlopen("libm.so.6", RTLD_LAZY | RTLD_GLOBAL | RTLD_NOLOAD))
    dlclose(loaded);
}

// Every rank's items, in rank order, and where each rank's begin.
template <class Item>
std::pair<std::vector<Item>, std::vector<int>> gather_all(const Communicator& ranks,
                                                          std::span<const Item> items,
                                                          MPI_Datatype type) {
  const int count = static_cast<int>(items.size());
  std::vector<int> counts(ranks.size());
  check(MPI_Allgather(&count, 1, MPI_INT, counts.data(), 1, MPI_INT, ranks.handle()),
        "to gather counts");
  std::vector<int> starts(counts.size() + 1);
  std::inclusive_scan(counts.begin(), counts.end(), starts.begin() + 1);
  std::vector<Item> all(starts.back());
  check(MPI_Allgatherv(items.data(), count, type, all.data(), counts.data(), starts.data(), type,
                       ranks.handle()),
        "to gather values");
  return {std::move(all), starts};
}

template <class Items>
Items broadcast_all(const Communicator& ranks, Items items, MPI_Datatype type, int from) {
  int count = static_cast<int>(items.size());
  check(MPI_Bcast(&count, 1, MPI_INT, from, ranks.handle()), "to broadcast");
  items.resize(count);
  check(MPI_Bcast(items.data(), count, type, from, ranks.handle()), "to broadcast");
  return items;
}

}  // namespace

MpiSession::MpiSession() : tasks_of_srun_(tasks_started_by_srun()) {
  // Started without mpirun, Open MPI would launch a daemon that only spawning needs.
  setenv("OMPI_MCA_ess_singleton_isolated", "1", 0);
  // Processes without a launcher would all share one folder, and each removes it from under those
  // that start.
  if (std::getenv("PMIX_RANK") == nullptr && std::getenv("PMI_RANK") == nullptr) {
    std::error_code no_folder;  // which leaves the working directory
    const std::filesystem::path own = std::filesystem::temp_directory_path(no_folder) /
                                      fmt::format("quench.{}.{}", getuid(), getpid());
    setenv("OMPI_MCA_orte_top_session_dir", own.c_str(), 0);
  }
  // Open MPI opens no file without a shared pointer. Two of its three kinds outlive a killed job: a
  // locked semaphore, which holds up all later jobs on the node, and a stray lock file.
  setenv("OMPI_MCA_sharedfp", "^sm,lockedfile", 0);
  begin_list_of_global_libraries();
  int provided = 0;
  check(MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &provided), "to start");
  if (provided < MPI_THREAD_FUNNELED)
    throw std::runtime_error("this MPI allows no threads; Quench needs MPI_THREAD_FUNNELED");
  check(MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN), "to report errors");
}

MpiSession::~MpiSession() { MPI_Finalize(); }

void MpiSession::require_whole_launch() const {
  if (tasks_of_srun_ < 2 || Communicator::world().size() > 1) return;
  throw InputError(fmt::format(
      "srun started {} tasks, but MPI has made each a world of its own, so all would run the whole "
      "deck. Use srun --mpi=pmix, or what `srun --mpi=list` offers for your MPI. If the tasks are "
      "meant to run apart, unset SLURM_STEP_NUM_TASKS",
      tasks_of_srun_));
}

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

std::optional<bool> MpiSession::is_cuda_aware() {
#ifdef MPIX_CUDA_AWARE_SUPPORT
  // Open MPI 4 answers for how it was built, and conda-forge's build ships with the support off.
  return MPIX_Query_cuda_support() == 1 && read_switch("opal_cuda_support").value_or(true);
#elif defined(CRAY_MPICH_VERSION)
  return number_in_environment("MPICH_GPU_SUPPORT_ENABLED") == 1;
#elif defined(MPIX_GPU_SUPPORT_CUDA)
  // MPICH has an MPIX_Query_cuda_support too, but that asserts before version 4.
  int is_supported = 0;
  check(MPIX_GPU_query_support(MPIX_GPU_SUPPORT_CUDA, &is_supported),
        "to say whether it knows CUDA");
  return is_supported != 0;
#else
  return std::nullopt;
#endif
}

std::string MpiSession::node_name() {
  std::array<char, MPI_MAX_PROCESSOR_NAME> name{};
  int length = 0;
  check(MPI_Get_processor_name(name.data(), &length), "to name the node");
  return name.data();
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

Communicator Communicator::on_this_node() const {
  MPI_Comm node = MPI_COMM_NULL;
  check(MPI_Comm_split_type(handle(), MPI_COMM_TYPE_SHARED, rank_, MPI_INFO_NULL, &node),
        "to find the node's ranks");
  return {node, true};
}

Communicator Communicator::group(int number) const {
  MPI_Comm part = MPI_COMM_NULL;
  check(MPI_Comm_split(handle(), number, rank_, &part), "to split");
  return {part, true};
}

void Communicator::barrier() const { check(MPI_Barrier(handle()), "to wait for the ranks"); }

std::vector<double> Communicator::allreduce(std::span<const double> values,
                                            std::span<const ReduceOp> ops) const {
  if (size_ == 1) return {values.begin(), values.end()};
  const int count = static_cast<int>(values.size());
  std::vector<double> all(values.size() * size_);
  check(MPI_Allgather(values.data(), count, MPI_DOUBLE, all.data(), count, MPI_DOUBLE, handle()),
        "to gather reductions");
  for (std::size_t i = count; i < all.size(); ++i) {
    all[i % count] = combine(ops[i % count], all[i % count], all[i]);
  }
  all.resize(count);
  return all;
}

double Communicator::allreduce(double value, ReduceOp kind) const {
  return allreduce(std::span(&value, 1), std::span(&kind, 1)).front();
}

void Communicator::sum_on_root(std::span<double> values) const {
  std::vector<double> theirs;
  for (int gap = 1; gap < size_; gap *= 2) {
    if ((rank_ & gap) != 0) {
      post(std::array{Message{std::as_writable_bytes(values), rank_ - gap, 0}}, {}, INT_MAX).wait();
      return;
    }
    if (rank_ + gap >= size_) continue;
    theirs.resize(values.size());
    const Message message{std::as_writable_bytes(std::span(theirs)), rank_ + gap, 0};
    post({}, {&message, 1}, INT_MAX).wait();
    std::ranges::transform(values, theirs, values.begin(), std::plus{});
  }
}

std::vector<double> Communicator::gather_on_root(std::vector<double> values) const {
  const std::vector<double> counts = gather(std::array{static_cast<double>(values.size())});
  if (!is_root()) {
    post(std::array{Message{std::as_writable_bytes(std::span(values)), 0, 0}}, {}, INT_MAX).wait();
    return {};
  }
  for (int rank = 1; rank < size_; ++rank) {
    const auto count = static_cast<std::size_t>(counts[rank]);
    values.resize(values.size() + count);
    const Message message{std::as_writable_bytes(std::span(values).last(count)), rank, 0};
    post({}, {&message, 1}, INT_MAX).wait();
  }
  return values;
}

std::vector<double> Communicator::gather(std::span<const double> values) const {
  return gather_all(*this, values, MPI_DOUBLE).first;
}

std::vector<std::string> Communicator::gather(const std::string& text) const {
  const auto [joined, starts] = gather_all(*this, std::span(text), MPI_CHAR);
  std::vector<std::string> all(size_);
  for (int rank = 0; rank < size_; ++rank)
    all[rank].assign(joined.begin() + starts[rank], joined.begin() + starts[rank + 1]);
  return all;
}

std::vector<std::string> Communicator::gather(const std::vector<std::string>& texts) const {
  std::vector<double> lengths;
  std::string joined;
  for (const std::string& text : texts) {
    lengths.push_back(static_cast<double>(text.size()));
    joined += text;
  }
  const std::vector<char> characters =
      gather_all(*this, std::span<const char>(joined), MPI_CHAR).first;
  std::vector<std::string> all;
  for (const char* next = characters.data(); const double length : gather(lengths))
    next += all.emplace_back(next, static_cast<std::size_t>(length)).size();
  return all;
}

std::uint64_t Communicator::sum(std::uint64_t value) const {
  check(MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_UINT64_T, MPI_SUM, handle()), "to add");
  return value;
}

std::string Communicator::broadcast(std::string text, int from) const {
  return broadcast_all(*this, std::move(text), MPI_CHAR, from);
}

std::vector<Index> Communicator::broadcast(std::vector<Index> values) const {
  return broadcast_all(*this, std::move(values), MPI_INT64_T, 0);
}

int Communicator::count_matching(const std::string& key) const {
  return static_cast<int>(std::ranges::count(gather(key), key));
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

void Communicator::run_or_fail_together(const std::function<void()>& work) const {
  std::string report;  // the kind of failure as one byte, then its message
  try {
    work();
  } catch (const SharedError& error) {
    report = static_cast<char>(error.failure()) + std::string(error.what());
  } catch (const std::exception& error) {
    report = static_cast<char>(Failure::kSystem) + std::string(error.what());
  }
  const int failed = static_cast<int>(allreduce(report.empty() ? size_ : rank_, ReduceOp::kMin));
  if (failed == size_) return;
  report = broadcast(report, failed);
  throw SharedError(static_cast<Failure>(report.front()), report.substr(1));
}

void Communicator::on_root(const std::function<void()>& work) const {
  run_or_fail_together([&] {
    if (is_root()) work();
  });
}

Transfers Communicator::post(std::span<const Message> outgoing, std::span<const Message> incoming,
                             Index most_bytes) const {
  Transfers transfers;
  // Parts with the same peer and tag arrive in order. An empty message has one, as a signal.
  const auto post_parts = [&](const Message& message, auto start) {
    std::span<std::byte> rest = message.bytes;
    do {
      const auto size = static_cast<int>(std::min({std::ssize(rest), most_bytes, Index{INT_MAX}}));
      check(start(rest.data(), size, MPI_BYTE, message.peer, message.tag, handle(),
                  &transfers.requests_.emplace_back()),
            "to post a message");
      rest = rest.subspan(size);
    } while (!rest.empty());
  };
  for (const Message& message : incoming) post_parts(message, MPI_Irecv);
  for (const Message& message : outgoing) post_parts(message, MPI_Isend);
  return transfers;
}

void Transfers::wait() {
  if (requests_.empty()) return;
  check(MPI_Waitall(static_cast<int>(requests_.size()), requests_.data(), MPI_STATUSES_IGNORE),
        "to exchange data");
  requests_.clear();
}

}  // namespace quench
