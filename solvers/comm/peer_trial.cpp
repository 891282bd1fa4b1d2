#include "solvers/comm/peer_trial.hpp"

#include <algorithm>
#include <array>
#include <exception>
#include <span>

namespace quench {
namespace {

// A rank's trial memory has a row of this many values for each rank to write.
constexpr Index kTrialValues = Index{1} << 13;
constexpr ArrayType kTrialType{.complex = false};
constexpr Index kTrialRowBytes = kTrialValues * Index{sizeof(double)};

// A row counts up from this, so that no other pair's data, and no zeros, can pass for it.
double first_value(int writer, int owner, int ranks) {
  return static_cast<double>(kTrialValues * (1 + Index{writer} * ranks + owner));
}

// Kernels and copies may take different ways to another GPU, so each writes half of a row there.
void write_rows(Backend& backend, std::span<const Buffer> memories, int writer, MemoryKind kind) {
  const Expr value = Expr::scalar(0) + Expr::index(0);
  const auto write =
      backend.prepare(PointwiseSpec{.arrays = {kTrialType}, .outputs = {{0, value}}});
  const Buffer local = backend.allocate(kTrialRowBytes);
  const Block row{.count = {kTrialValues, 1, 1}};
  const Block by_kernel = row.slice(0, 0, kind == MemoryKind::kDevice ? kTrialValues / 2 : 0);
  const Index skipped = kTrialType.bytes(by_kernel.count);
  const auto ranks = static_cast<int>(memories.size());
  for (int owner = 0; owner < ranks; ++owner) {
    if (!memories[owner]) continue;
    const auto write_on = [&](const Block& part, std::byte* memory) {
      write->run({part, std::array{View::dense(memory, kTrialType, row.count)},
                  std::array{first_value(writer, owner, ranks)}});
    };
    std::byte* const theirs = memories[owner].get() + writer * kTrialRowBytes;
    write_on(row, local.get());
    if (skipped > 0) write_on(by_kernel, theirs);
    backend.copy(theirs + skipped, local.get() + skipped, kTrialRowBytes - skipped);
  }
  backend.synchronize();
}

bool counts_up_from(double first, std::span<const double> row) {
  return std::ranges::all_of(row, [&](double value) { return value == first++; });
}

}  // namespace

std::vector<std::string> try_peers(Backend& backend, const Communicator& node, MemoryKind kind) {
  const int ranks = node.size();
  std::vector<std::string> faults(ranks);
  if (ranks == 1) return faults;
  std::vector<double> rows(ranks * kTrialValues);
  const std::span<std::byte> bytes = std::as_writable_bytes(std::span(rows));
  SharedBuffer own;
  SharedEvent own_event;
  try {
    own_event = backend.make_shared_event();
    own = backend.allocate_shared(std::ssize(bytes), kind);
    backend.copy(own.memory.get(), bytes.data(), std::ssize(bytes));
    backend.synchronize();
  } catch (const std::exception& error) {
    std::ranges::fill(faults, error.what());
  }
  const std::vector<std::string> handles = node.gather(own.handle);
  const std::vector<std::string> event_handles = node.gather(own_event.handle);
  std::vector<Buffer> theirs(ranks);
  for (int peer = 0; peer < ranks; ++peer) {
    try {
      if (peer == node.rank() || handles[peer].empty()) continue;
      backend.open_event(event_handles[peer]);
      theirs[peer] = backend.open_shared(handles[peer], kind);
    } catch (const std::exception& error) {
      faults[peer] = error.what();
    }
  }
  write_rows(backend, theirs, node.rank(), kind);
  theirs.clear();
  node.barrier();  // all have written, and closed this rank's memory

  if (own.memory) backend.copy(bytes.data(), own.memory.get(), std::ssize(bytes));
  backend.synchronize();
  std::vector<std::string> agreed(ranks);
  for (int peer = 0; peer < ranks; ++peer) {
    // What each rank knows of its link to `peer`, which that rank needs.
    const std::vector<std::string> reports = node.gather(faults[peer]);
    if (peer == node.rank()) agreed = reports;
  }
  std::vector<double> arrived(ranks);
  for (int peer = 0; peer < ranks; ++peer) {
    const std::span row = std::span(rows).subspan(peer * kTrialValues, kTrialValues);
    arrived[peer] = counts_up_from(first_value(peer, node.rank(), ranks), row) ? 1 : 0;
  }
  arrived = node.gather(arrived);
  for (int peer = 0; peer < ranks; ++peer) {
    agreed[peer] = std::max(agreed[peer], faults[peer]);
    const bool both_arrived =
        arrived[peer * ranks + node.rank()] != 0 && arrived[node.rank() * ranks + peer] != 0;
    if (agreed[peer].empty() && !both_arrived && peer != node.rank()) agreed[peer] = kLostWrites;
  }
  return agreed;
}

}  // namespace quench
