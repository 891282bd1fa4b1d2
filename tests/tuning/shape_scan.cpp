// Times the split step's turning sweep in shapes near the one that choose_shape picks.
//
//   cmake --build build --target shape_scan
//   build/tests/shape_scan 512 512 512 --axis 2 --radices 32,16 --radices 8,8,8
#include <CLI/CLI.hpp>
#include <fmt/ranges.h>

#include "app/bench/timing.hpp"
#include "kernels/cuda/backend.hpp"
#include "kernels/cuda/generated_backend.hpp"

namespace quench {
namespace {

using cuda::SweepShape;
using formula::Expr;
using formula::Value;

enum Slot : std::uint8_t { kField, kKinetic };

SweepSpec turning_sweep(const Block& block, int axis, Precision precision) {
  const Index length = block.count[axis];
  SweepSpec spec{axis, length, block.points() / length, Basis::kFourier, precision, {}, {}};
  spec.arrays = {{true, precision}, {true, precision, axis_bit(axis)}};
  const Value kinetic = Value::load(kKinetic, spec.arrays[kKinetic]);
  const Expr energy = square(Expr::index(axis)) + abs_squared(Value::carried());
  spec.load(kField).forward().multiply(kinetic).inverse().multiply(unit_phase(1e-4 * energy));
  return spec.forward().multiply(kinetic).inverse().store(kField);
}

// Those that fit a multiprocessor, at several caps on the registers.
std::vector<SweepShape> shapes_with(const std::vector<int>& radices, const SweepSpec& spec,
                                    const cuda::DeviceLimits& limits) {
  std::vector<SweepShape> shapes;
  for (int lines = 1; lines <= 32; lines *= 2) {
    for (const int resident_threads : {256, 384, 512, 768, 1024}) {
      SweepShape shape{radices, static_cast<int>(spec.length) / radices.front(), lines};
      shape.blocks = resident_threads / shape.block_threads();
      const Index shared = shape.blocks * shape.shared_bytes(spec.arithmetic);
      if (shape.blocks > 0 && shared <= limits.shared_bytes_per_block) shapes.push_back(shape);
    }
  }
  return shapes;
}

// Random phases, because a card draws less power on zeros and so runs faster.
View random_array(Backend& backend, Buffer& memory, const ArrayType& type, const Block& block,
                  double modulus) {
  memory = backend.allocate(type.bytes(block.count));
  const View view = View::dense(memory.get(), type, block.count);
  const PointwiseSpec fill{.arrays = {type},
                           .outputs = {{0, modulus * unit_phase(2 * Expr::draw(1))}}};
  backend.prepare(fill)->run({block, {&view, 1}, {}});
  return view;
}

void scan(const Block& block, const SweepSpec& spec,
          const std::vector<std::vector<int>>& factorisations) {
  const cuda::Survey survey = cuda::find_gpus();
  if (survey.gpus.empty()) throw std::runtime_error(survey.why_none);
  const std::unique_ptr<Backend> owner = cuda::make_backend(survey.gpus.front(), FftChoice::kAuto);
  auto& backend = dynamic_cast<cuda::GeneratedBackend&>(*owner);

  const std::optional<SweepShape> chosen = choose_shape(spec, backend.limits());
  if (!chosen) throw std::runtime_error("this length is not fused");
  std::vector<SweepShape> shapes{*chosen};
  for (const std::vector<int>& radices : factorisations) {
    if (radices.size() < 2 || SweepShape{radices}.length() != spec.length) {
      throw std::runtime_error("expected two or more radices whose product is the length");
    }
    std::ranges::copy(shapes_with(radices, spec, backend.limits()), std::back_inserter(shapes));
  }
  std::vector<std::unique_ptr<Operation>> sweeps;
  sweeps.reserve(shapes.size());
  for (const SweepShape& shape : shapes) sweeps.push_back(backend.prepare(spec, shape));

  Block line;
  line.count[spec.axis] = spec.length;
  std::array<Buffer, 2> memory;
  const std::array views{random_array(backend, memory[kField], spec.arrays[kField], block, 1),
                         random_array(backend, memory[kKinetic], spec.arrays[kKinetic], line,
                                      1 / static_cast<double>(spec.length))};
  fmt::print("radices,threads,lines,blocks,ms\n");
  for (std::size_t i = 0; i < shapes.size(); ++i) {
    const app::Timing timing = app::time_repeated(backend, [&](Index count) {
      for (; count > 0; --count) sweeps[i]->run({block, views, {}});
    });
    fmt::print("{},{},{},{},{:.4g}\n", fmt::join(shapes[i].radices, "x"), shapes[i].threads,
               shapes[i].lines, shapes[i].blocks, 1e3 * timing.median);
  }
}

}  // namespace
}  // namespace quench

int main(int argc, char** argv) try {
  quench::Block block;
  int axis = 0;
  bool single = false;
  std::vector<std::vector<int>> factorisations;
  CLI::App program("Times a fused sweep in several shapes; the first row is the chosen one.");
  program.add_option("POINTS", block.count, "Along x, y and z")->required();
  program.add_option("--axis", axis)->check(CLI::Range(0, 2));
  program.add_flag("--single", single);
  program.add_option("--radices", factorisations, "Such as 32,16; repeatable")->delimiter(',');
  CLI11_PARSE(program, argc, argv);
  const auto precision = single ? quench::Precision::kSingle : quench::Precision::kDouble;
  quench::scan(block, quench::turning_sweep(block, axis, precision), factorisations);
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "error: %s\n", error.what());
  return 1;
}
