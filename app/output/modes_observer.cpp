// Writes the table and the fields of the modes that a stage has found.
#include <fmt/format.h>

#include <algorithm>

#include "app/output/stage_monitor.hpp"
#include "io/hdf5/field_file.hpp"
#include "io/run/run_directory.hpp"
#include "solvers/problem/modes.hpp"

namespace quench::app {
namespace {

std::string table_of(std::span<const Mode> modes, bool has_angular_momentum) {
  std::string text = fmt::format("mode,frequency,growth,residual{}\n",
                                 has_angular_momentum ? ",angular_momentum" : "");
  for (const Mode& mode : modes) {
    text += fmt::format("{},{},{},{}", mode.number, mode.frequency, mode.growth, mode.residual);
    text += mode.angular_momentum ? fmt::format(",{}\n", *mode.angular_momentum) : "\n";
  }
  return text;
}

// A GPU's kernels can write only to such host memory as is pinned.
void fetch_through_staging(ArraySource& array, Domain& domain) {
  array.fetch = [fetch = std::move(array.fetch), type = array.type,
                 staging = domain.exchanger().staging().data()](const Block& piece,
                                                                std::byte* host) {
    fetch(piece, staging);
    std::copy_n(staging, type.bytes(piece.count), host);
  };
}

class ModesObserver final : public Observer {
 public:
  explicit ModesObserver(StageMonitor& monitor) : monitor_(monitor) {}

  void write_at_end(RunFiles& files) override {
    const auto& finder = dynamic_cast<const ModeFinder&>(monitor_.stepper());
    const std::vector<Mode> modes = finder.modes();
    const Problem& problem = monitor_.problem();
    Domain& domain = monitor_.domain();
    io::FileMetadata metadata{monitor_.clock().time, monitor_.stepper().step(),
                              std::ssize(files.summary.stages), files.deck.text};
    metadata.first_axis = {"mode", std::ssize(modes)};
    for (const Mode& mode : modes) metadata.first_axis->numbers.push_back(mode.number);
    if (modes.empty()) metadata.first_axis.reset();

    Sampler of_state(domain, problem.state_fields(), problem.variables(), problem.precision, 1);
    const State state = monitor_.stepper().state();
    std::vector<ArraySource> arrays = of_state.sample(state, {});
    const NamedFormula whole{"mode", {kState.as(kComplex).value(), ""}};
    Sampler of_mode(domain, {&whole, 1}, {}, problem.precision, 1);
    for (std::size_t i = 0; const std::string& dataset : finder.mode_datasets()) {
      for (Index layer = 0; const Mode& mode : modes) {
        arrays.push_back(of_mode.sample({{mode.fields[i]}}, {}).front());
        arrays.back().name = io::layer_name(dataset, layer++);
      }
      ++i;
    }
    for (ArraySource& array : arrays) fetch_through_staging(array, domain);
    io::write_layered_file(domain.ranks(), files.directory / io::modes_file(metadata.stage),
                           {{domain.grid()}, metadata, arrays});
    domain.ranks().on_root([&] {
      io::write_atomically(files.directory / io::modes_table_file(metadata.stage),
                           table_of(modes, problem.dimensions > 1));
    });
  }

 private:
  StageMonitor& monitor_;
};

}  // namespace

std::unique_ptr<Observer> make_modes_observer(StageMonitor& monitor) {
  return std::make_unique<ModesObserver>(monitor);
}

}  // namespace quench::app
