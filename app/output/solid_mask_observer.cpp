// Writes a stage's solid mask on the grid of its snapshots. The state file holds the mask too, but
// only once the stage has finished.
#include "app/output/stage_monitor.hpp"
#include "io/hdf5/field_file.hpp"
#include "io/run/run_directory.hpp"

namespace quench::app {
namespace {

class SolidMaskObserver final : public Observer {
 public:
  explicit SolidMaskObserver(StageMonitor& monitor) : monitor_(monitor) {}

  void write_at_start(RunFiles& files) override {
    const Stage& stage = monitor_.stage();
    Domain& domain = monitor_.domain();
    const NamedFormula mask{kSolidMaskDataset, {select(stage.solid_mask, Expr(1), 0), ""}};
    const Index stride = files.deck.output.stride;
    const io::FileMetadata metadata{stage.start, 0, std::ssize(files.summary.stages),
                                    files.deck.text};
    Sampler sampler(domain, {&mask, 1}, {}, Precision::kSingle, stride);
    io::write_field_file(domain.exchanger(), files.directory / io::solid_mask_file(metadata.stage),
                         {{domain.grid(), stride}, metadata, sampler.sample({}, {})});
  }

 private:
  StageMonitor& monitor_;
};

}  // namespace

std::unique_ptr<Observer> make_solid_mask_observer(StageMonitor& monitor) {
  return std::make_unique<SolidMaskObserver>(monitor);
}

}  // namespace quench::app
