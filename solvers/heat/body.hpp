// The part during one stage: its fields, its balance, and all that the steppers have in common.
#pragma once

#include "solvers/domain/stencil_pass.hpp"
#include "solvers/heat/balance.hpp"
#include "solvers/heat/problem.hpp"

namespace quench::heat {

// What lasts from stage to stage. While a Body lives, `temperature` holds its u.
struct Fields {
  Field temperature;
  std::optional<Field> peak;
  std::optional<Field> liquid_fraction;

  // In the order of HeatProblem::variables().
  std::vector<Field*> all();
};

// Everything is collective.
class Body {
 public:
  // With `saved`, the fields are left for the stepper to recall.
  Body(const HeatProblem& problem, std::size_t stage, Domain& domain, Fields& fields,
       const Saved* saved);
  Body(const Body&) = delete;
  Body& operator=(const Body&) = delete;
  ~Body() = default;

  // Turns the fields back into those of the deck. Nothing else may be called afterwards.
  void release_fields();

  [[nodiscard]] Domain& domain() const { return domain_; }
  [[nodiscard]] const Stage& stage() const { return problem_.stages[index_]; }
  [[nodiscard]] const Model& model() const { return problem_.models[index_]; }
  [[nodiscard]] const Cells& cells() const { return cells_; }
  [[nodiscard]] const Balance& balance() const { return balance_; }
  [[nodiscard]] Halos& halos() { return halos_; }
  [[nodiscard]] Field& u() const { return fields_.temperature; }
  [[nodiscard]] Field* peak() const { return fields_.peak ? &*fields_.peak : nullptr; }

  // The fields of a pass: the balance's own, and `others` from slot 1 on.
  [[nodiscard]] std::vector<Field*> slots(std::initializer_list<Field*> others = {});
  StencilPass prepare(StencilSpec spec);

  // Passes of several steps, the deepest first, and last of one. describe(n) gives that of n steps.
  struct Blocked {
    int depth;
    StencilPass pass;
  };
  std::vector<Blocked> prepare_blocked(const std::function<StencilSpec(int)>& describe,
                                       int deepest);

  // A bound on the fastest rate of decay: Euler's method is stable for dt up to 2 over it.
  double stiffness(const Clock& clock);
  [[nodiscard]] bool stiffness_varies() const { return stiffness_varies_; }

  Memory memory();
  State state();
  // A solve may pass through states in which the coefficients are out of range.
  Row diagnose(const Clock& clock, bool checks_ranges = true);
  Interpolation interpolation();

  // Throws a NumericalError that names a coefficient which has gone wrong, or else says `symptom`.
  [[noreturn]] void fail(const Clock& clock, const std::string& symptom);

 private:
  [[nodiscard]] Field* liquid() const {
    return fields_.liquid_fraction ? &*fields_.liquid_fraction : nullptr;
  }
  [[nodiscard]] BalanceOptions choose_options(const Saved* saved);
  void encode();
  StencilPass prepare_decoding();
  StencilPass prepare_diagnostics();

  const HeatProblem& problem_;
  std::size_t index_;
  Domain& domain_;
  Fields& fields_;
  Cells cells_;
  Tables tables_;
  Halos halos_;
  Balance balance_;
  std::optional<Field> area_;
  bool stiffness_varies_;
  std::optional<StencilPass> decoding_;  // unless the fields are the deck's as they stand
  StencilPass diagnostics_;
  StencilPass stiffness_;
};

// The deepest of Body::prepare_blocked's passes that takes no more than `steps`.
Body::Blocked& deepest_within(std::vector<Body::Blocked>& passes, Index steps);

// What the steppers do alike.
class BodyStepper : public Stepper {
 public:
  explicit BodyStepper(Body& body) : body_(body) {}

  State state() final { return body_.state(); }
  Interpolation interpolation() final { return body_.interpolation(); }
  Row diagnose(State state) final {
    state = {};  // its copies are not needed, and explaining a failure takes their memory
    return measure();
  }

 protected:
  // Whether there was a memory to recall.
  bool recalls(const Onset& onset) {
    if (onset.saved != nullptr) recall(body_.domain(), *onset.saved, memory());
    return onset.saved != nullptr;
  }
  virtual Row measure() { return body_.diagnose(clock()); }
  [[nodiscard]] Body& body() const { return body_; }
  [[nodiscard]] const Stage& stage() const { return body_.stage(); }
  [[nodiscard]] Clock clock() const { return stage().clock_at(position()); }

 private:
  Body& body_;
};

}  // namespace quench::heat
