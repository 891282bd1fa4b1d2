#include "solvers/comm/communicator.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <climits>
#include <thread>

#include "solvers/base/errors.hpp"
#include "solvers/comm/mpi_check.hpp"

namespace quench {
namespace {

// MPI's collectives count their items in an int.
int as_mpi_count(std::size_t items) {
  if (items > INT_MAX)
    throw std::runtime_error(fmt::format("{} items are too many for one MPI collective", items));
  return static_cast<int>(items);
}

// Every rank's items, in rank order, and where each rank's begin.
template <class Item>
std::pair<std::vector<Item>, std::vector<int>> gather_all(const Communicator& ranks,
                                                          std::span<const Item> items,
                                                          MPI_Datatype type) {
  const int count = as_mpi_count(items.size());
  std::vector<int> counts(ranks.size());
  check_mpi(MPI_Allgather(&count, 1, MPI_INT, counts.data(), 1, MPI_INT, ranks.handle()),
            "to gather counts");
  std::vector<int> starts(counts.size() + 1);
  for (std::size_t rank = 0; rank < counts.size(); ++rank)
    starts[rank + 1] = as_mpi_count(static_cast<std::size_t>(starts[rank]) + counts[rank]);
  std::vector<Item> all(starts.back());
  check_mpi(MPI_Allgatherv(items.data(), count, type, all.data(), counts.data(), starts.data(),
                           type, ranks.handle()),
            "to gather values");
  return {std::move(all), starts};
}

template <class Items>
Items broadcast_all(const Communicator& ranks, Items items, MPI_Datatype type, int from) {
  int count = as_mpi_count(items.size());
  check_mpi(MPI_Bcast(&count, 1, MPI_INT, from, ranks.handle()), "to broadcast");
  items.resize(count);
  check_mpi(MPI_Bcast(items.data(), count, type, from, ranks.handle()), "to broadcast");
  return items;
}

}  // namespace

Communicator::Communicator(MPI_Comm handle, bool owned)
    : handle_(new MPI_Comm(handle), [owned](MPI_Comm* held) {
        const std::unique_ptr<MPI_Comm> storage(held);
        if (owned) MPI_Comm_free(held);
      }) {
  check_mpi(MPI_Comm_rank(handle, &rank_), "to give the rank");
  check_mpi(MPI_Comm_size(handle, &size_), "to count the ranks");
}

Communicator Communicator::world() { return {MPI_COMM_WORLD, false}; }
Communicator Communicator::self() { return {MPI_COMM_SELF, false}; }

Communicator Communicator::on_this_node() const {
  MPI_Comm node = MPI_COMM_NULL;
  check_mpi(MPI_Comm_split_type(handle(), MPI_COMM_TYPE_SHARED, rank_, MPI_INFO_NULL, &node),
            "to find the node's ranks");
  return {node, true};
}

Communicator Communicator::group(int number) const {
  MPI_Comm part = MPI_COMM_NULL;
  check_mpi(MPI_Comm_split(handle(), number, rank_, &part), "to split");
  return {part, true};
}

void Communicator::barrier() const { check_mpi(MPI_Barrier(handle()), "to wait for the ranks"); }

std::vector<double> Communicator::allreduce(std::span<const double> values,
                                            std::span<const ReduceOp> ops) const {
  if (size_ == 1) return {values.begin(), values.end()};
  const int count = as_mpi_count(values.size());
  std::vector<double> all(values.size() * size_);
  check_mpi(
      MPI_Allgather(values.data(), count, MPI_DOUBLE, all.data(), count, MPI_DOUBLE, handle()),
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
  check_mpi(MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_UINT64_T, MPI_SUM, handle()), "to add");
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
  check_mpi(MPI_Ibcast(&value, 1, MPI_INT, 0, handle(), &request), "to broadcast");
  for (int done = 0;;) {
    check_mpi(MPI_Test(&request, &done, MPI_STATUS_IGNORE), "to wait");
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
      check_mpi(start(rest.data(), size, MPI_BYTE, message.peer, message.tag, handle(),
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
  check_mpi(MPI_Waitall(static_cast<int>(requests_.size()), requests_.data(), MPI_STATUSES_IGNORE),
            "to exchange data");
  requests_.clear();
}

}  // namespace quench
