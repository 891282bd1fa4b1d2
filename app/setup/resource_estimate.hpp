// Estimates the ranks, memory and disk space that a deck needs, without running it.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "app/setup/hardware.hpp"
#include "io/deck/deck.hpp"

namespace quench::app {

class ResourceEstimate {
 public:
  ResourceEstimate(const io::Deck& deck, int offered_ranks);

  // The number of ranks that have work. Any others stay idle. An ensemble's ranks each hold whole
  // members, so all else is estimated for one rank.
  [[nodiscard]] int ranks() const { return deck_.ensemble ? sharing_ranks_ : ranks_; }

  // Whether the stage is the first, or has another grid or split than the one before.
  [[nodiscard]] bool has_new_split(std::size_t stage) const {
    return problem_.has_new_grid(stage) || split_of(stage) != split_of(stage - 1);
  }

  // The axes whose transforms `backend` leaves to cuFFT or FFTW.
  [[nodiscard]] std::vector<int> unfused_axes(const Backend& backend, std::size_t stage) const;

  // The most memory that a rank holds on its device, in any stage.
  [[nodiscard]] Index peak_bytes(const Backend& backend) const;

  // Returns a message for the user if the ranks that share a device do not fit on it.
  [[nodiscard]] std::optional<std::string> memory_shortage(const Hardware& hardware) const;

  // The size of all output but the checkpoints. It does not allow for VTK's compression.
  [[nodiscard]] double disk_bytes() const;

  // Lines for the user: the grid, the split, the transforms, memory and disk use.
  [[nodiscard]] std::vector<std::string> describe(const Backend& backend) const;
  // Lines about what the ranks send each other in a stage.
  [[nodiscard]] std::vector<std::string> describe_traffic(std::size_t stage) const;
  [[nodiscard]] std::vector<Warning> warnings() const;

 private:
  [[nodiscard]] Decomposition split_of(std::size_t stage) const {
    return problem_.split(stage, ranks_);
  }
  [[nodiscard]] Mesh mesh_of(std::size_t stage) const {
    return {problem_.grid(stage), split_of(stage), problem_.precision};
  }
  [[nodiscard]] std::vector<SweepSpec> sweeps(std::size_t stage) const;
  [[nodiscard]] Index stage_bytes(const Backend& backend, std::size_t stage) const;
  [[nodiscard]] std::string describe_grid(const Backend& backend, std::size_t stage) const;
  [[nodiscard]] std::string describe_split(std::size_t stage) const;
  [[nodiscard]] std::string describe_exchange(std::size_t stage) const;

  const io::Deck& deck_;
  const Problem& problem_;
  int sharing_ranks_;  // among which an ensemble's members are shared out
  int offered_ranks_;
  int ranks_;
};

// The size of the largest checkpoint of a stage.
double checkpoint_bytes(const io::Deck& deck, std::size_t stage);

// The most members of an ensemble that take a stage together: enough to fill the device, and few
// enough to stay in its cache. It is 1 for a deck without an ensemble.
Index members_in_batch(const io::Deck& deck, const Backend& backend, std::size_t stage);

// Returns a line such as "Stage 2 of 3, evolve: 2000 steps of 0.001, from t = 0 to 2", followed by
// any lines about the stage's method.
std::string describe_stage(const Problem& problem, std::size_t index);

}  // namespace quench::app
