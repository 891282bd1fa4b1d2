#include "solvers/stage/host_transfer.hpp"

#include <algorithm>

namespace quench {
namespace {

constexpr int kStagingSlot = kFieldSlots;

std::vector<Block> staged_chunks(Domain& domain, const Block& block, const ArrayType& type) {
  return chunks_of(block, std::ssize(domain.staging()) / type.element_bytes());
}

// Runs `map` on one piece of the fields, with `host` as a dense array on that piece.
void run_on_chunk(Domain& domain, Operation& map, std::vector<View> views, const Block& piece,
                  std::byte* host, const ArrayType& staged, const Clock& clock) {
  const Block own = domain.block(Layout::kPrimary);
  for (View& view : views) view = view.narrowed(own, piece);
  views.resize(kStagingSlot);
  views.push_back(View::dense(host, staged, piece.count));
  map.run({piece, views, clock});
  domain.backend().synchronize();
}

PointwiseSpec counting_non_finite(const Domain& domain) {
  PointwiseSpec spec = domain.pointwise();
  spec.reductions = sums({non_finite(domain.field(0).re) + non_finite(domain.field(0).im)});
  return spec;
}

}  // namespace

Sampler::Sampler(Domain& domain, std::span<const NamedFormula> fields, Variables variables,
                 Precision precision, Index stride)
    : domain_(domain), sampled_(thinned(domain.block(Layout::kPrimary), stride)) {
  formula::Rewriter resolve = resolver(std::move(variables));
  formula::Rewriter locate = domain.grid().locator();
  for (const auto& [name, formula] : fields) {
    PointwiseSpec spec = domain.pointwise();
    spec.arrays.push_back({formula.value.complex, precision});
    spec.outputs.push_back({kStagingSlot, formula.value.each_part(resolve).each_part(locate)});
    fields_.push_back({name, {domain.backend(), std::move(spec)}});
  }
}

std::vector<ArraySource> Sampler::sample(const State& state, const Clock& clock) {
  const std::vector<View> views = state.views(domain_, Layout::kPrimary);
  std::vector<ArraySource> sources;
  sources.reserve(fields_.size());
  for (const Sampled& field : fields_) {
    const OutputKernel& map = field.map;
    sources.push_back({field.name, map.type(), staged_chunks(domain_, sampled_, map.type()),
                       [this, &map, views, clock](const Block& piece, std::byte* host) {
                         run_on_chunk(domain_, map.operation(), views, piece, host, map.type(),
                                      clock);
                       }});
  }
  return sources;
}

std::vector<ArraySource> Sampler::sample_in_range(const State& state, const Clock& clock) {
  std::vector<View> views = state.views(domain_, Layout::kPrimary);
  for (View& view : views) view = view.narrowed(domain_.block(Layout::kPrimary), sampled_);
  for (Sampled& field : fields_)
    field.map.fit(
        domain_.ranks().allreduce(field.map.largest({sampled_, views, clock}), ReduceOp::kMax));
  return sample(state, clock);
}

Index Sampler::pieces() const {
  Index count = 0;
  for (const Sampled& field : fields_)
    count += std::ssize(staged_chunks(domain_, sampled_, field.map.type()));
  return count;
}

RestartStateReader::RestartStateReader(Domain& domain)
    : domain_(domain),
      count_non_finite_(domain, counting_non_finite(domain)),
      copy_(domain.backend().prepare_copy(domain.field_type(), domain.field_type())) {}

bool RestartStateReader::is_finite(const RestartState& memory) {
  return std::ranges::all_of(memory.fields, [&](const auto& named) {
    return count_non_finite_.run({named.second}).results().front() == 0;
  });
}

void RestartStateReader::read(const RestartState& memory,
                              const std::function<void(std::span<const ArraySource>)>& use) {
  const ArrayType& type = domain_.field_type();
  const Block own = domain_.block(Layout::kPrimary);
  std::vector<Field*> turned;
  std::vector<ArraySource> sources;
  for (const auto& [name, field] : memory.fields) {
    if (field->layout == Layout::kTransposed) turned.push_back(field);
    domain_.ensure_layout(*field, Layout::kPrimary);
    const auto fetch = [&, view = domain_.view(*field)](const Block& piece, std::byte* host) {
      copy_->run(
          {piece, std::array{View::dense(host, type, piece.count), view.narrowed(own, piece)}, {}});
      domain_.backend().synchronize();
    };
    sources.push_back({name, type, staged_chunks(domain_, own, type), fetch});
  }
  use(sources);
  for (Field* field : turned) domain_.ensure_layout(*field, Layout::kTransposed);
}

void read_field(Domain& domain, const ArrayFile& file, Field& field) {
  const ArrayType staged;
  PointwiseSpec spec = domain.pointwise();
  spec.arrays.push_back(staged);
  spec.outputs.push_back({0, formula::Value::load(kStagingSlot, staged)});
  const std::unique_ptr<Operation> convert = domain.backend().prepare(spec);
  field.layout = Layout::kPrimary;
  field.fresh_halo = 0;
  std::byte* const host = domain.staging().data();
  domain.ranks().run_or_fail_together([&] {
    const ArrayFile::Reader read = file.open();
    for (const Block& piece : staged_chunks(domain, domain.block(Layout::kPrimary), staged)) {
      read(piece, reinterpret_cast<std::complex<double>*>(host));
      run_on_chunk(domain, *convert, {domain.view(field)}, piece, host, staged, {});
    }
  });
}

}  // namespace quench
