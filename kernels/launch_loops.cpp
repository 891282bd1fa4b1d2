#include "kernels/launch_loops.hpp"

namespace quench {
namespace {

class Repeated final : public Operation {
 public:
  explicit Repeated(std::unique_ptr<Operation> sweep) : sweep_(std::move(sweep)) {}

  void run(const Launch& launch) override {
    Launch once = launch;
    once.repetitions = 1;
    for (Index i = 0; i < launch.repetitions; ++i) sweep_->run(once);
  }

 private:
  std::unique_ptr<Operation> sweep_;
};

PointwiseSpec alone(PointwiseSpec spec, Rewriter& plain) {
  spec.members = 1;
  for (Output& output : spec.outputs) output.value = output.value.each_part(plain);
  for (Reduction& reduction : spec.reductions) reduction.term = plain(reduction.term);
  return spec;
}

StencilSpec alone(StencilSpec spec, Rewriter& plain) {
  spec.map = alone(spec.map, plain);
  for (Expr& temporary : spec.temporaries) temporary = plain(temporary);
  return spec;
}

SweepSpec alone(SweepSpec spec, Rewriter& plain) {
  spec.members = 1;
  for (SweepSpec::Step& step : spec.steps) {
    for (Value& value : step.values) value = value.each_part(plain);
    for (Reduction& reduction : step.reductions) reduction.term = plain(reduction.term);
  }
  return spec;
}

class MembersInTurn final : public Operation {
 public:
  template <class Spec>
  MembersInTurn(Backend& backend, const Spec& spec, Index members, std::size_t reductions)
      : backend_(backend), reductions_(reductions) {
    for (Index member = 0; member < members; ++member) {
      Rewriter plain = formula::of_member(member);
      members_.push_back(backend.prepare(alone(spec, plain)));
    }
    if (reductions > 0) results_ = backend.allocate(members * Index(reductions * sizeof(double)));
  }

  void run(const Launch& launch) override {
    for (Index member = 0; member < std::ssize(members_); ++member) {
      std::vector<View> views(launch.arrays.begin(), launch.arrays.end());
      for (View& view : views) view = view.of_member(member);
      Launch own = launch;
      own.arrays = views;
      members_[member]->run(own);
      for (std::size_t i = 0; i < reductions_; ++i) {
        backend_.copy(result_on_device(i).of_member(member).data,
                      members_[member]->result_on_device(i).data, sizeof(double));
      }
    }
  }

  std::vector<double> results() override {
    std::vector<double> all;
    for (const auto& member : members_) {
      for (const double result : member->results()) all.push_back(result);
    }
    return all;
  }
  View result_on_device(std::size_t which) override {
    return result_view(results_.get(), reductions_, which, std::ssize(members_));
  }
  [[nodiscard]] bool can_wrap() const override { return members_.front()->can_wrap(); }

 private:
  Backend& backend_;
  std::size_t reductions_;
  std::vector<std::unique_ptr<Operation>> members_;
  Buffer results_;
};

}  // namespace

std::unique_ptr<Operation> repeated(std::unique_ptr<Operation> sweep) {
  return std::make_unique<Repeated>(std::move(sweep));
}

std::unique_ptr<Operation> in_turn(Backend& backend, const PointwiseSpec& spec) {
  return std::make_unique<MembersInTurn>(backend, spec, spec.members, spec.reductions.size());
}
std::unique_ptr<Operation> in_turn(Backend& backend, const StencilSpec& spec) {
  return std::make_unique<MembersInTurn>(backend, spec, spec.map.members,
                                         spec.map.reductions.size());
}
std::unique_ptr<Operation> in_turn(Backend& backend, const SweepSpec& spec) {
  return std::make_unique<MembersInTurn>(backend, spec, spec.members, spec.reduce_ops().size());
}

}  // namespace quench
