#include "app/ensemble/mean_frames.hpp"

#include <cmath>

#include "app/ensemble/frame_shape.hpp"
#include "io/hdf5/field_file.hpp"
#include "io/run/run_directory.hpp"
#include "solvers/mesh/chunks.hpp"

namespace quench::app {
namespace {

// One field in the sums of each layer.
struct SummedField {
  std::span<const FrameSum* const> layers;
  Index first;  // the place of its first value in a sum
  Index count;

  // Single precision would turn a field beyond its range into infinities or zeros.
  [[nodiscard]] bool fits_single_precision() const {
    double largest = 0;
    for (const FrameSum* sum : layers) {
      for (Index i = first; i < first + count; ++i) {
        if (std::isfinite(sum->mean(i))) largest = std::max(largest, std::fabs(sum->mean(i)));
      }
    }
    using Single = std::numeric_limits<float>;
    return largest == 0 || (largest >= Single::min() && largest <= Single::max());
  }
};

template <class Real>
void write_means(const FrameSum& sum, Index first, const io::OutputGrid& grid, bool complex,
                 const Block& piece, std::byte* host) {
  const Index3 points = grid.points();
  const Index3 corner = grid.first_index_of(piece);
  const Index parts = complex ? 2 : 1;
  auto* next = reinterpret_cast<Real*>(host);
  for (Index row = 0; row < piece.count[1] * piece.count[2]; ++row) {
    const Index y = corner[1] + row % piece.count[1];
    const Index z = corner[2] + row / piece.count[1];
    const Index start = first + parts * (corner[0] + points[0] * (y + points[1] * z));
    for (Index i = 0; i < parts * piece.count[0]; ++i)
      *next++ = static_cast<Real>(sum.mean(start + i));
  }
}

std::vector<ArraySource> sources_of(const FrameShape& shape,
                                    std::span<const FrameSum* const> layers, Precision wanted,
                                    bool has_first_axis, Index piece_bytes) {
  std::vector<ArraySource> sources;
  for (Index first = 0; const NamedFormula& field : shape.fields) {
    const SummedField summed{layers, first, shape.values_of(field)};
    const bool is_single = wanted == Precision::kSingle && summed.fits_single_precision();
    const ArrayType type{field.formula.value.complex,
                         is_single ? Precision::kSingle : Precision::kDouble};
    const std::vector<Block> pieces = chunks_of(shape.grid.piece_at({.count = shape.grid.points()}),
                                                piece_bytes / ArrayType{}.element_bytes());
    const auto write = is_single ? write_means<float> : write_means<double>;
    for (Index layer = 0; layer < shape.layers; ++layer) {
      sources.push_back({has_first_axis ? io::layer_name(field.name, layer) : field.name, type,
                         pieces,
                         [=, &shape, sum = layers[layer]](const Block& piece, std::byte* host) {
                           write(*sum, first, shape.grid, type.complex, piece, host);
                         }});
    }
    first += summed.count;
  }
  return sources;
}

}  // namespace

MeanFrames::MeanFrames(const EnsembleStage& stage, RunFiles& files, Log& log, Index queue_bytes)
    : deck_(stage.deck),
      stage_(stage.index),
      files_(files),
      domain_(deck_.problem->domain_on(stage.backend, Communicator::self(), {}, stage_)),
      series_(domain_, files, log, queue_bytes) {}

void MeanFrames::write(const std::map<FrameKey, FrameSum>& sums) {
  for (auto next = sums.begin(); next != sums.end();
       next = sums.lower_bound({next->first.time, next->first.series + 1, 0}))
    write_frame(sums, next->first.time, next->first.series);
}

void MeanFrames::write_frame(const std::map<FrameKey, FrameSum>& sums, double time, Index series) {
  const Stage& stage = deck_.problem->stages[stage_];
  const FrameShape shape(deck_, *deck_.problem, stage_, series);
  io::FileMetadata metadata{.time = time,
                            .step = 0,
                            .stage = static_cast<Index>(stage_) + 1,
                            .deck = deck_.text,
                            .format = io::kEnsembleFormat};
  if (shape.holds_members || !deck_.ensemble.value().scans.empty())
    metadata.first_axis = {shape.holds_members ? io::kMemberColumn : "combination", shape.layers};
  const FrameSum of_none;
  std::vector<const FrameSum*> layers;
  for (Index layer = 0; layer < shape.layers; ++layer) {
    const auto found = sums.find({time, series, layer});
    layers.push_back(found != sums.end() ? &found->second : &of_none);
    metadata.step = std::max(metadata.step, layers.back()->step);
  }
  const auto sources = [&](Precision precision, Index piece_bytes) {
    return sources_of(shape, layers, precision, metadata.first_axis.has_value(), piece_bytes);
  };
  if (series == FrameKey::kSolidMask) {
    io::write_layered_file(
        domain_.ranks(), files_.directory / io::solid_mask_file(metadata.stage),
        {shape.grid, metadata,
         sources(Precision::kSingle, std::ssize(domain_.exchanger().staging()))});
    return;
  }
  series_.write_from_host(series < 0 ? nullptr : &stage.observables.views[series], shape.grid,
                          metadata, stage.is_stationary(), [&](Index piece_bytes) {
                            return sources(deck_.output.precision, piece_bytes);
                          });
}

}  // namespace quench::app
