// `quench selftest`: proves the ranks' links, small runs of each kind, and a checkpoint.
#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "app/cli/commands.hpp"
#include "app/selftest/links.hpp"
#include "app/selftest/small_runs.hpp"
#include "app/setup/format.hpp"
#include "app/setup/hardware.hpp"
#include "io/file/json.hpp"
#include "io/file/version.hpp"
#include "solvers/comm/mpi_session.hpp"

namespace quench::app {
namespace {

io::Json report_ranks(const Hardware& hardware, const Communicator& world, Log& log) {
  const std::vector<std::string> nodes = world.gather(MpiSession::node_name());
  const std::vector<std::string> devices =
      world.gather(hardware.description() +
                   (hardware.gpu ? fmt::format(" ({:.8})", hardware.gpu->identity) : ""));
  io::Json all = io::Json::array();
  for (int rank = 0; rank < world.size(); ++rank) {
    log.say(fmt::format("  rank {} on {}: {}", rank, nodes[rank], devices[rank]));
    all.push_back({{"node", nodes[rank]}, {"device", devices[rank]}});
  }
  return all;
}

io::Json report_links(const LinkSurvey& survey, Log& log) {
  constexpr const char* kRow = "  {:<12}{:>5}{:>5}{:>10}{:>14}  {}";
  if (!survey.links.empty())
    log.say(fmt::format(kRow, "route", "from", "to", "GB/s", "latency, us", "patterns"));
  io::Json all = io::Json::array();
  for (const auto& [route, from, to, rate, latency, wrong] : survey.links) {
    log.say(fmt::format(kRow, route, from, to, fmt::format("{:.2f}", rate / 1e9),
                        fmt::format("{:.1f}", latency * 1e6), wrong == 0 ? "right" : "WRONG"));
    all.push_back({{"route", route},
                   {"from", from},
                   {"to", to},
                   {"bytes_per_second", rate},
                   {"latency_seconds", latency},
                   {"wrong_values", wrong}});
  }
  for (const std::string& line : survey.closed) log.say("  not available, " + line);
  return all;
}

io::Json report_runs(std::span<const RunReport> runs, std::vector<std::string>& faults, Log& log) {
  io::Json all = io::Json::array();
  for (const auto& [name, ranks, difference, fault] : runs) {
    log.say(fmt::format("  {:<24}on {}: {}", name, counted(ranks, "rank"),
                        fault.empty() ? fmt::format("right, to {:.1g}", difference) : "FAILED"));
    if (!fault.empty()) faults.push_back(fmt::format("{}: {}", name, fault));
    all.push_back(
        {{"name", name}, {"ranks", ranks}, {"difference", difference}, {"passed", fault.empty()}});
  }
  return all;
}

}  // namespace

int selftest_command(const Options& options, const Communicator& world, Log& log) {
  // Enough for a full ring of chunks, and for a fast link to take far longer than its latency.
  constexpr Index kPatternBytesOnGpu = Index{64} << 20;
  constexpr Index kPatternBytesOnCpu = Index{4} << 20;
  require_json_directory(options, world);
  const Hardware hardware = claim_hardware(world, options.device, options.fft);
  Backend& backend = *hardware.backend;
  // A transport that cannot work is a matter of usage, and no fault of the machine.
  const std::string transport = Transport(backend, world, options.transport).description();
  log.say(fmt::format("Quench {} on {}, with {}", io::kVersion, counted(world.size(), "rank"),
                      MpiSession::library_version()));
  io::Json report{{"format", io::kFileFormat},
                  {"version", io::kVersion},
                  {"mpi", MpiSession::library_version()},
                  {"transport", transport},
                  {"ranks", report_ranks(hardware, world, log)}};
  log.warn_all(hardware.warnings);

  log.say(world.size() > 1 ? "Links, with all ranks sending at once:" : "One rank has no links.");
  const LinkSurvey survey =
      survey_links(backend, world, options.transport.chunk_bytes,
                   backend.is_gpu() ? kPatternBytesOnGpu : kPatternBytesOnCpu);
  report["links"] = report_links(survey, log);
  std::vector<std::string> faults = survey.faults;

  log.say(world.size() > 1 ? "Runs against one rank, by " + transport + ":" : "Runs:");
  std::vector<RunReport> runs = compare_with_one_rank(backend, world, options.transport);
  runs.push_back(try_checkpoint(backend, world, options.transport));
  report["runs"] = report_runs(runs, faults, log);
  report["faults"] = faults;
  report["passed"] = faults.empty();

  if (!options.json.empty())
    world.on_root([&] { io::write_atomically(options.json, io::print_json(report)); });
  for (const std::string& fault : faults) log.say("FAILED, " + fault);
  log.say(faults.empty() ? "The self-test has passed." : "The self-test has failed.");
  return world.await_root(faults.empty() ? 0 : static_cast<int>(Failure::kSystem));
}

}  // namespace quench::app
