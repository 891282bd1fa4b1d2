#include "solvers/stage/host_transfer.hpp"

#include <algorithm>
#include <complex>

#include "solvers/mesh/chunks.hpp"

namespace quench {

namespace {

constexpr ResultName kNonFinite{"non_finite"};

std::vector<Block> staged_chunks(Domain& domain, const Block& block, const ArrayType& type) {
  return chunks_of(
      block, std::ssize(domain.exchanger().staging()) / (type.element_bytes() * domain.members()));
}

}  // namespace

Sampler::Sampler(Domain& domain, std::span<const NamedFormula> fields, Variables variables,
                 Precision precision, Index stride)
    : domain_(domain), sampled_(thinned(domain.block(), stride)) {
  Rewriter resolve = resolver(std::move(variables));
  for (const auto& [name, formula] : fields)
    fields_.push_back({name, {domain, formula.value.each_part(resolve), precision}});
}

std::vector<ArraySource> Sampler::sample(const State& state, const Clock& clock) {
  const Bindings bindings{state.bindings_in(domain_, Layout::kPrimary), clock};
  std::vector<ArraySource> sources;
  sources.reserve(fields_.size());
  for (Sampled& field : fields_) {
    sources.push_back({field.name, field.kernel.type(),
                       staged_chunks(domain_, sampled_, field.kernel.type()),
                       [&field, bindings](const Block& chunk, std::byte* host) {
                         field.kernel.write(chunk, bindings, host);
                       }});
  }
  return sources;
}

std::vector<ArraySource> Sampler::sample_in_range(const State& state, const Clock& clock) {
  const Bindings bindings{state.bindings_in(domain_, Layout::kPrimary), clock};
  for (Sampled& field : fields_)
    field.kernel.fit(
        domain_.ranks().allreduce(field.kernel.largest(sampled_, bindings), ReduceOp::kMax));
  return sample(state, clock);
}

Index Sampler::pieces() const {
  Index count = 0;
  for (const Sampled& field : fields_)
    count += std::ssize(staged_chunks(domain_, sampled_, field.kernel.type()));
  return count;
}

RestartStateReader::RestartStateReader(Domain& domain, FieldCount expected) : domain_(domain) {
  for (const bool complex : {kReal, kComplex}) {
    if (expected[complex] > 0) kernels_for(complex);
  }
}

RestartStateReader::Kernels& RestartStateReader::kernels_for(bool complex) {
  if (kernels_.contains(complex)) return kernels_.at(complex);
  const Value field = kState.as(complex).value();
  const ArrayType type{complex, domain_.precision()};
  const KernelSpec counting{
      "count_non_finite", {}, {sum_of(kNonFinite, non_finite(field.re) + non_finite(field.im))}};
  return kernels_
      .emplace(complex,
               Kernels{{domain_, counting}, domain_.prepare_copy(type, domain_.field_unit())})
      .first->second;
}

bool RestartStateReader::is_finite(const RestartState& state) {
  return std::ranges::all_of(state.fields, [&](const auto& named) {
    Field& field = *named.second;
    return largest_of(kernels_for(field.is_complex())
                          .count_non_finite.run({kState, field})
                          .results()
                          .all(kNonFinite)) == 0;
  });
}

void RestartStateReader::read(const RestartState& state,
                              const std::function<void(std::span<const ArraySource>)>& use) {
  FieldSet transposed;
  std::vector<ArraySource> sources;
  for (const auto& [name, field] : state.fields) {
    if (field->layout() == Layout::kTransposed) transposed.push_back(field);
    domain_.ensure_layout(*field, Layout::kPrimary);
    const auto fetch = [this, type = field->type(), view = field->view()](const Block& chunk,
                                                                          std::byte* host) {
      const std::array arrays{PaddedBox{chunk.count}.view(host, type, domain_.members()),
                              view.narrowed(domain_.block(), chunk)};
      kernels_for(type.complex).copy->run({chunk, arrays, {}});
      domain_.backend().synchronize();
    };
    sources.push_back(
        {name, field->type(), staged_chunks(domain_, domain_.block(), field->type()), fetch});
  }
  use(sources);
  for (Field* field : transposed) domain_.ensure_layout(*field, Layout::kTransposed);
}

void read_field(Domain& domain, const ArrayFile& file, Field& field) {
  constexpr ArrayArg kStaged{{"staged"}, {}};
  Kernel convert(
      domain,
      KernelSpec{"read_field",
                 {{kState.as(field.is_complex()), kStaged.value() * (1 / domain.field_unit())}}});
  std::byte* const host = domain.exchanger().staging().data();
  domain.ranks().run_or_fail_together([&] {
    const ArrayFile::Reader read = file.open();
    for (const Block& chunk : staged_chunks(domain, domain.block(), kStaged.type)) {
      read(chunk, reinterpret_cast<std::complex<double>*>(host));
      const View staged =
          PaddedBox{chunk.count}.view(host, kStaged.type, file.has_members ? domain.members() : 1);
      convert.run_on(chunk, {{kState, field}, {kStaged, staged}});
      domain.backend().synchronize();
    }
  });
}

}  // namespace quench
