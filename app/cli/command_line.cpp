// Defines the subcommands, their flags and their help, and parses them into Options.
#include <CLI/CLI.hpp>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "app/cli/commands.hpp"
#include "io/deck/duration.hpp"
#include "io/file/version.hpp"
#include "kernels/base/text.hpp"
#include "solvers/base/errors.hpp"

namespace quench::app {
namespace {

constexpr int kMaxRanks = 1 << 20;

constexpr const char* kFirstSteps = R"help(To begin, save this as cloud.toml:

  [grid]
  points = [64, 64]
  x = [-8, 8]
  y = [-8, 8]

  [gpe]  # or [heat], or [equations]
  potential = "(x^2 + y^2) / 2"
  g = 100

  [[stage]]
  kind = "ground_state"

  [[stage]]
  apply = { psi = "psi * exp(i*x)" }
  duration = 3
  dt = 0.005

  [output]
  snapshot_every = 0.1

Then try these, and open cloud.out/snapshots.xmf in ParaView:

  quench check cloud.toml
  quench cloud.toml
  mpirun -n 2 quench cloud.toml --set gpe.g=50 --output weaker.out

`quench run --help` lists the options. The manual and more decks are in docs/ and
inputs/, or once installed, in share/doc/quench and share/quench/examples.)help";

constexpr const char* kExitStatuses =
    "Exit status: 0 finished; 1 the system failed; 2 bad deck or usage; 3 diverged or\n"
    "did not converge; 75 stopped early, for --resume to go on.";

// The names are in the order of the Command enumeration.
const std::vector<std::string>& command_names() {
  static const std::vector<std::string> names{"run", "check", "bench", "selftest", "info"};
  return names;
}

// Adds a flag whose value is one of `words`, which are in the order of the enumeration.
template <class Choice>
void add_choice(CLI::App& command, const std::string& flag, Choice& choice,
                const std::vector<std::string>& words, const std::string& help) {
  const std::string listed = fmt::format("{}", fmt::join(words, "|"));
  const auto choose = [=, &choice](const std::string& typed) {
    const auto found = std::ranges::find(words, formula::lower_case(typed));
    if (found == words.end()) {
      throw InputError(fmt::format("{}: expected {}, not '{}'", flag, listed, typed));
    }
    choice = static_cast<Choice>(found - words.begin());
  };
  command.add_option_function<std::string>(flag, choose, help)->type_name(listed);
}

void add_path(CLI::App& command, const std::string& flag, std::filesystem::path& path,
              const std::string& kind, const std::string& help) {
  const auto take = [flag, &path](const std::string& typed) {
    if (typed.empty()) throw InputError(flag + ": the name is empty");
    path = typed;
  };
  command.add_option_function<std::string>(flag, take, help)->type_name(kind);
}

void add_hardware(CLI::App& command, Options& options) {
  add_choice(command, "--device", options.device, {"auto", "gpu", "cpu"},
             "Where to compute; auto takes a GPU if there is one");
  add_choice(command, "--fft", options.fft, {"auto", "fused", "library"},
             "Fused sweeps, or cuFFT and FFTW; auto fuses where it can");
}

void add_transport(CLI::App& command, TransportOptions& transport) {
  add_choice(command, "--transport", transport.choice,
             {"auto", "host", "cuda-aware", "ipc", "force-cuda-aware"},
             "How GPU ranks exchange data; auto takes the fastest that works");
  command.add_option("--chunk-size", transport.chunk_bytes, "The largest message or write")
      ->type_name("BYTES")
      ->transform(CLI::AsSizeValue(false).description(""))
      ->check(CLI::Range(Index{64}, Index{1} << 30).description(""));
}

void add_stopping(CLI::App& run, Options& options) {
  const auto take_time = [&options](const std::string& typed) {
    options.wall_seconds = io::parse_duration(typed);
    if (!(options.wall_seconds > 0)) {
      throw InputError(
          fmt::format("--wall-time: expected {}, not '{}'", io::kDurationForms, typed));
    }
  };
  const auto take_steps = [&options](const std::string& typed) {
    constexpr double kMostSteps = 1e15;
    double steps = -1;
    if (!CLI::detail::lexical_cast(typed, steps) || steps < 0 || steps > kMostSteps ||
        steps != std::floor(steps)) {
      throw InputError(fmt::format("--stop-after: expected a number of steps, not '{}'", typed));
    }
    options.stop_after = static_cast<Index>(steps);
  };
  run.add_option_function<std::string>(
         "--wall-time", take_time, "Checkpoint and stop within this time, as in 11:50:00 or 90m")
      ->type_name("T");
  run.add_option_function<std::string>("--stop-after", take_steps,
                                       "Checkpoint and stop after this many steps or iterations")
      ->type_name("STEPS");
}

void add_deck(CLI::App& command, Options& options) {
  add_path(command, "DECK", options.deck, "FILE", "The input deck, in TOML");
  command.get_option("DECK")->required();
  // Each --set is taken as one string, because CLI11 would split a value in brackets into a list.
  command
      .add_option_function<std::string>(
          "--set", [&options](const std::string& typed) { options.overrides.push_back(typed); },
          "Override a key of the deck, as in gpe.g=100; repeatable")
      ->type_name("KEY=VALUE")
      ->trigger_on_parse();
  add_hardware(command, options);
}

void add_commands(CLI::App& program, Options& options) {
  program.option_defaults()->take_last();
  CLI::App& run = *program.add_subcommand("run", "Run a deck; the word 'run' may be left out");
  run.footer(kExitStatuses);
  add_deck(run, options);
  add_path(run, "--output", options.output, "DIR",
           "The run directory; by default the deck's stem plus .out");
  run.add_flag("--resume", options.resume,
               "Go on from the newest good checkpoint or state, or start if there never was one")
      ->excludes(run.add_flag("--overwrite", options.overwrite, "Replace an earlier run"));
  add_stopping(run, options);
  add_transport(run, options.transport);
  run.add_flag("--quiet", options.quiet, "Show no progress");

  CLI::App& check = *program.add_subcommand("check", "Validate a deck, and say what it would take");
  add_deck(check, options);
  check.add_option("--ranks", options.ranks, "Plan for this many ranks")
      ->type_name("N")
      ->check(CLI::Range(1, kMaxRanks).description(""));

  CLI::App& bench = *program.add_subcommand("bench", "Time the kernels beside their baselines");
  bench.add_option("CASE", options.cases, "Such as gpe-256^3 or gpe-512x384-single-rotating")
      ->take_all();
  add_path(bench, "--json", options.json, "FILE", "Also write the results there");
  bench.add_flag(
      "--tune", options.tune,
      "Find the fastest GPU launch settings for these cases, and save them for later runs");
  add_hardware(bench, options);
  add_transport(bench, options.transport);

  CLI::App& selftest = *program.add_subcommand(
      "selftest", "Under mpirun, prove this machine's links, small runs and checkpoints");
  add_path(selftest, "--json", options.json, "FILE", "Also write the results there");
  add_hardware(selftest, options);
  add_transport(selftest, options.transport);

  program.add_subcommand("info", "Show the version, the build, the devices and what MPI can do");
}

void supply_default_command(std::vector<std::string>& arguments) {
  if (arguments.empty()) throw InputError("expected a deck to run; see quench --help");
  const std::string& first = arguments.front();
  if (first == "-h" || first == "--help" || first == "--version") return;
  if (std::ranges::find(command_names(), first) != command_names().end()) return;
  const std::string advice = formula::did_you_mean(first, command_names());
  if (std::error_code ignored; !advice.empty() && !std::filesystem::exists(first, ignored)) {
    throw InputError(fmt::format("'{}' is neither a command nor a file{}", first, advice));
  }
  arguments.insert(arguments.begin(), "run");
}

void refuse_extras(const CLI::App& command) {
  const std::vector<std::string> extras = command.remaining();
  if (extras.empty()) return;
  std::vector<std::string> flags;
  for (const CLI::Option* option : command.get_options()) flags.push_back(option->get_name());
  const std::string advice = formula::did_you_mean(extras.front(), flags);
  throw InputError(
      fmt::format("unexpected argument '{}'{}", extras.front(),
                  advice.empty() ? "; see quench " + command.get_name() + " --help" : advice));
}

}  // namespace

void require_json_directory(const Options& options, const Communicator& world) {
  world.on_root([&] {
    if (options.json.empty() || is_directory(absolute(options.json).parent_path())) return;
    throw InputError(fmt::format("--json {}: there is no such directory", options.json.string()));
  });
}

Options parse_command_line(std::vector<std::string> arguments) {
  Options options;
  CLI::App program(
      "Integrates the Gross-Pitaevskii equation, heat and your own PDEs on GPUs and CPUs.",
      "quench");
  program.set_version_flag("--version", fmt::format("Quench {}", io::kVersion));
  program.require_subcommand(1)->allow_extras();
  add_commands(program, options);
  program.footer(kFirstSteps);  // after the commands, or they would inherit it

  supply_default_command(arguments);
  const auto named = std::ranges::find(command_names(), arguments.front());
  std::ranges::reverse(arguments);
  try {
    program.parse(arguments);
  } catch (const CLI::Success& request) {
    std::ostringstream text;
    program.exit(request, text);
    options.command = Command::kPrint;
    options.text = text.str().substr(0, text.str().find_last_not_of('\n') + 1);
    return options;
  } catch (const CLI::ParseError& error) {
    throw InputError(fmt::format("{}; see quench --help", error.what()));
  }
  refuse_extras(*program.get_subcommands().front());
  refuse_extras(program);
  options.command = static_cast<Command>(named - command_names().begin());
  if (options.output.empty()) options.output = options.deck.stem().concat(".out");
  return options;
}

}  // namespace quench::app
