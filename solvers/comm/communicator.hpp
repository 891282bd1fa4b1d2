// Groups of MPI ranks, with their collectives and messages.
#pragma once

#include <mpi.h>

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "kernels/operations.hpp"

namespace quench {

// Tags for the messages that may be on their way beside others. A stencil's halos have lower ones.
enum MessageTag : std::uint8_t { kHandshakeTag = 32, kFilledTag, kEmptiedTag };

struct Message {
  std::span<std::byte> bytes;
  int peer;
  int tag;
};

// Messages on their way. Only a failure that ends the job may drop them unfinished.
class Transfers {
 public:
  void wait();

 private:
  friend class Communicator;
  std::vector<MPI_Request> requests_;
};

// A group of ranks. Everything but the accessors and post() is collective.
class Communicator {
 public:
  static Communicator world();
  static Communicator self();

  [[nodiscard]] int rank() const { return rank_; }
  [[nodiscard]] int size() const { return size_; }
  [[nodiscard]] bool is_root() const { return rank_ == 0; }
  [[nodiscard]] MPI_Comm handle() const { return *handle_; }

  // The first `count` ranks; nothing on the others.
  [[nodiscard]] std::optional<Communicator> first(int count) const {
    const Communicator own = group(rank_ < count ? 0 : 1);
    return rank_ < count ? std::optional(own) : std::nullopt;
  }
  [[nodiscard]] Communicator on_this_node() const;
  // The ranks that give the same number, which must not be negative.
  [[nodiscard]] Communicator group(int number) const;

  void barrier() const;

  // Reduces in rank order, so that every rank gets the same bits.
  [[nodiscard]] std::vector<double> allreduce(std::span<const double> values,
                                              std::span<const ReduceOp> ops) const;
  [[nodiscard]] double allreduce(double value, ReduceOp kind) const;

  // Adds up long arrays in a fixed tree, so a rank count always gives the same bits. The other
  // ranks' arrays are overwritten.
  void sum_on_root(std::span<double> values) const;

  // Every rank's values, in rank order.
  [[nodiscard]] std::vector<double> gather(std::span<const double> values) const;
  // Every rank's values, however many, in rank order. Only the root gets them.
  [[nodiscard]] std::vector<double> gather_on_root(std::vector<double> values) const;

  // Every rank's text, in rank order.
  [[nodiscard]] std::vector<std::string> gather(const std::string& text) const;

  // Every rank's texts, however many, in rank order.
  [[nodiscard]] std::vector<std::string> gather(const std::vector<std::string>& texts) const;
  // The sum over the ranks modulo 2^64, in which the order plays no part.
  [[nodiscard]] std::uint64_t sum(std::uint64_t value) const;

  [[nodiscard]] std::string broadcast(std::string text, int from = 0) const;
  [[nodiscard]] std::vector<Index> broadcast(std::vector<Index> values) const;

  // How many ranks give the same key as this one, itself included.
  [[nodiscard]] int count_matching(const std::string& key) const;

  // The root's value. Ranks that wait for it sleep, and leave their cores to the others.
  [[nodiscard]] int await_root(int value) const;

  // Runs `work`, which must not communicate. If it fails anywhere, every rank throws the lowest
  // failing rank's error as a SharedError.
  void run_or_fail_together(const std::function<void()>& work) const;
  void on_root(const std::function<void()>& work) const;

  // A message of more than `most_bytes` goes in parts.
  [[nodiscard]] Transfers post(std::span<const Message> outgoing, std::span<const Message> incoming,
                               Index most_bytes) const;

 private:
  Communicator(MPI_Comm handle, bool owned);

  std::shared_ptr<MPI_Comm> handle_;
  int rank_ = 0;
  int size_ = 1;
};

}  // namespace quench
