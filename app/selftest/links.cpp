#include "app/selftest/links.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>

#include "app/setup/format.hpp"
#include "solvers/comm/box_exchange.hpp"
#include "solvers/comm/mpi_session.hpp"
#include "solvers/comm/peer_trial.hpp"

namespace quench::app {
namespace {

constexpr Index kPatternRow = 1024;

// A ring of ranks, each of which sends a box of doubles to the one that is `distance` further on.
class PatternRing {
 public:
  PatternRing(const Transport& transport, Index bytes)
      : transport_(transport),
        box_{.count = {kPatternRow, ceil_div(bytes, kRealDouble.bytes({kPatternRow, 1, 1})), 1}},
        source_(backend().allocate(kRealDouble.bytes(box_.count))),
        target_(make_peer_buffer(transport.direct_peers(), kRealDouble.bytes(box_.count))),
        exchange_(transport, kRealDouble,
                  BoxExchange::chunk_points(transport, kRealDouble, box_.count, 0)) {
    // Each value fills its mantissa, and differs from that of any other place or pattern.
    const Expr pattern = Expr::draw(0, {Expr::index(0), Expr::index(1), Expr::scalar(0)});
    write_ = backend().prepare(PointwiseSpec{.arrays = {kRealDouble}, .outputs = {{0, pattern}}});
    const Expr differs = 1 - equal(Value::load(0, kRealDouble).re, pattern);
    for (std::unique_ptr<Operation>& compare : compares_) {
      compare = backend().prepare(
          PointwiseSpec{.arrays = {kRealDouble}, .reductions = {{ReduceOp::kSum, differs}}});
    }
  }

  // The values that came to this rank wrong. The patterns follow each other with no wait, by copies
  // and by kernels in turn, so that a stream which fails to wait for another shows too.
  Index wrong_values(int distance) {
    const int ranks = transport_.ranks().size();
    for (std::size_t i = 0; i < compares_.size(); ++i) {
      ++patterns_;
      const auto key_of = [&](int sender) {
        return std::array{static_cast<double>(patterns_ * ranks + sender)};
      };
      const BoxExchange::Producer produce = [&](const Block& part, const View& to) {
        write_->run({part, std::array{to}, key_of(rank_at(0))});
      };
      if (i % 2 == 0) {
        produce(box_, view_of(source_.get()));
        send(distance, box_, view_of(source_.get()));
      } else {
        send(distance, box_, &produce);
      }
      compares_[i]->run({box_, std::array{view_of(target_->own())}, key_of(rank_at(-distance))});
    }
    double wrong = 0;
    for (const std::unique_ptr<Operation>& compare : compares_) wrong += compare->results().front();
    return static_cast<Index>(wrong);
  }

  [[nodiscard]] double bytes_per_second(int distance) {
    return static_cast<double>(kRealDouble.bytes(box_.count)) / least_seconds(distance, box_, 3);
  }
  [[nodiscard]] double latency(int distance) { return least_seconds(distance, Block{}, 10); }

  [[nodiscard]] int rank_at(int distance) const {
    const int ranks = transport_.ranks().size();
    return (transport_.ranks().rank() + ranks + distance) % ranks;
  }

 private:
  [[nodiscard]] Backend& backend() const { return transport_.backend(); }
  [[nodiscard]] View view_of(std::byte* memory) const {
    return View::dense(memory, kRealDouble, box_.count);
  }

  void send(int distance, const Block& box,
            std::variant<View, const BoxExchange::Producer*> values) {
    const int receiver = rank_at(distance);
    const View landing = transport_.is_direct(receiver) ? view_of(target_->of(receiver)) : View{};
    exchange_.start(
        {{{receiver, box, values, landing}, {rank_at(-distance), box, view_of(target_->own())}}});
    exchange_.finish();
  }

  double least_seconds(int distance, const Block& box, int tries) {
    std::vector<double> seconds(tries);
    for (double& one : seconds) {
      backend().synchronize();
      transport_.ranks().barrier();
      const Stopwatch stopwatch;
      send(distance, box, view_of(source_.get()));
      backend().synchronize();
      one = stopwatch.seconds();
    }
    return std::ranges::min(seconds);
  }

  const Transport& transport_;
  Block box_;
  Buffer source_;
  std::unique_ptr<PeerBuffer> target_;
  BoxExchange exchange_;
  std::unique_ptr<Operation> write_;
  std::array<std::unique_ptr<Operation>, 4> compares_;
  Index patterns_ = 0;
};

// Between them, these open every route that the machine has.
std::vector<TransportOptions> transports_to_try(const Backend& backend, const Communicator& ranks) {
  using enum TransportChoice;
  if (!backend.is_gpu()) return {{}};
  std::vector<TransportOptions> all{{kAuto}, {kHost}, {.choice = kHost, .ranks_per_node = 1}};
  if (ranks.allreduce(MpiSession::is_cuda_aware().value_or(false) ? 1 : 0, ReduceOp::kMin) > 0)
    all.push_back({kCudaAware});
  return all;
}

void note_closed_routes(const Transport& transport, LinkSurvey& survey) {
  for (const auto& [route, why] : {std::pair{"ipc", transport.why_not_direct()},
                                   {"host-shared", transport.why_not_shared()}}) {
    std::vector<std::string>& list = why.ends_with(kLostWrites) ? survey.faults : survey.closed;
    const std::string line = fmt::format("{}: {}", route, why);
    if (!why.empty() && std::ranges::count(list, line) == 0) list.push_back(line);
  }
}

void try_distance(const Transport& transport, PatternRing& ring, int distance, LinkSurvey& survey) {
  const Communicator& ranks = transport.ranks();
  const auto wrong = static_cast<double>(ring.wrong_values(distance));
  const double rate = ring.bytes_per_second(distance);
  const std::vector<double> figures = ranks.gather(std::array{rate, ring.latency(distance), wrong});
  const std::vector<std::string> routes = ranks.gather(transport.route_to(ring.rank_at(-distance)));
  for (int to = 0; to < ranks.size(); ++to) {
    const std::span own = std::span(figures).subspan(std::size_t{3} * to);
    const LinkReport link{routes[to], (to + ranks.size() - distance) % ranks.size(),
                          to,         own[0],
                          own[1],     static_cast<Index>(own[2])};
    if (link.wrong_values > 0) {
      survey.faults.push_back(fmt::format("{}: {} came wrong from rank {} to rank {}", link.route,
                                          counted(link.wrong_values, "value"), link.from, to));
    }
    survey.links.push_back(link);
  }
}

}  // namespace

LinkSurvey survey_links(Backend& backend, const Communicator& ranks, Index chunk_bytes,
                        Index bytes) {
  constexpr int kNearest = 8;
  LinkSurvey survey;
  if (ranks.size() == 1) return survey;
  for (TransportOptions options : transports_to_try(backend, ranks)) {
    options.chunk_bytes = chunk_bytes;
    const Transport transport(backend, ranks, options);
    note_closed_routes(transport, survey);
    PatternRing ring(transport, bytes);
    for (int distance = 1; distance < ranks.size(); ++distance) {
      if (distance < kNearest || distance == ranks.size() - 1 ||
          std::has_single_bit(static_cast<unsigned>(distance)))
        try_distance(transport, ring, distance, survey);
    }
  }
  // Two choices of transport may give a link the same route. The worse report stands.
  const auto identity = [](const LinkReport& link) {
    return std::tie(link.route, link.from, link.to);
  };
  std::ranges::sort(survey.links, {}, [&](const LinkReport& link) {
    return std::pair(identity(link), -link.wrong_values);
  });
  const auto repeats = std::ranges::unique(survey.links, {}, identity);
  survey.links.erase(repeats.begin(), repeats.end());
  return survey;
}

}  // namespace quench::app
