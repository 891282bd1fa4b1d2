#include "solvers/field_transfer.hpp"

namespace quench {
namespace {

constexpr int kStagingSlot = kFieldSlots;

std::vector<Block> staged_pieces(Domain& domain, const Block& block) {
  return pieces_of(block, std::ssize(domain.staging()) / ArrayType{}.element_bytes());
}

// The points of `block` whose global indices are all multiples of `stride`.
Block thinned(const Block& block, Index stride) {
  Block part;
  for (int axis = 0; axis < kAxes; ++axis) {
    const Index begin = ceil_div(block.first[axis], stride);
    part.first[axis] = begin * stride;
    part.count[axis] = ceil_div(block.first[axis] + block.count[axis], stride) - begin;
    part.step[axis] = stride;
  }
  return part;
}

// Runs `map` on one piece of the fields, with the staging memory as a dense array on that piece.
void run_on_piece(Domain& domain, Operation& map, std::span<Field* const> fields,
                  const Block& piece, const ArrayType& staged, const Clock& clock) {
  std::array<View, kStagingSlot + 1> views{};
  for (std::size_t slot = 0; slot < fields.size(); ++slot) {
    views[slot] = domain.view(*fields[slot]).narrowed(domain.block(Layout::kHome), piece);
  }
  views[kStagingSlot] = View::dense(domain.staging().data(), staged, piece.count);
  map.run({piece, views, clock});
  domain.backend().synchronize();
}

}  // namespace

Sampler::Sampler(Domain& domain, std::span<const NamedFormula> fields, Variables variables,
                 Precision precision, Index stride)
    : domain_(domain),
      pieces_(staged_pieces(domain, thinned(domain.block(Layout::kHome), stride))) {
  formula::Rewriter resolve = resolver(std::move(variables));
  formula::Rewriter locate = domain.grid().locator();
  for (const auto& [name, formula] : fields) {
    const ArrayType type{formula.value.complex, precision};
    PointwiseSpec spec = domain.pointwise();
    spec.arrays.push_back(type);
    spec.outputs.push_back({kStagingSlot, formula.value.each_part(resolve).each_part(locate)});
    fields_.push_back({name, type, domain.backend().prepare(spec)});
  }
}

std::vector<ArraySource> Sampler::sample(const State& state, const Clock& clock) {
  for (Field* field : state.fields) domain_.arrange(*field, Layout::kHome);
  std::vector<ArraySource> sources;
  sources.reserve(fields_.size());
  for (const Sampled& field : fields_) {
    sources.push_back(
        {field.name, field.type, pieces_, [this, &field, &state, clock](const Block& piece) {
           run_on_piece(domain_, *field.map, state.fields, piece, field.type, clock);
           return domain_.staging().data();
         }});
  }
  return sources;
}

void read_field(Domain& domain, const ArrayFile& file, Field& field) {
  const ArrayType staged;
  PointwiseSpec spec = domain.pointwise();
  spec.arrays.push_back(staged);
  spec.outputs.push_back({0, formula::Value::load(kStagingSlot, staged)});
  const std::unique_ptr<Operation> convert = domain.backend().prepare(spec);
  field.layout = Layout::kHome;
  domain.ranks().agree([&] {
    for (const Block& piece : staged_pieces(domain, domain.block(Layout::kHome))) {
      file.read(piece, reinterpret_cast<std::complex<double>*>(domain.staging().data()));
      run_on_piece(domain, *convert, std::array{&field}, piece, staged, {});
    }
  });
}

}  // namespace quench
