#pragma once

#include <filesystem>
#include <functional>
#include <memory>

#include "io/deck/initial_file.hpp"
#include "io/deck/sections.hpp"

namespace quench::io {

// Reads the parts of a deck that are particular to one equation into that equation's Problem.
class EquationReader {
 public:
  virtual ~EquationReader() = default;

  // Called first. The number of fields may be a formula of parameters that name them: `scope_with`
  // gives those, with all the fields that there might be.
  virtual void count_fields(const std::function<Scope(Names)>& /*scope_with*/) {}
  // As the stage that is read next sees them.
  [[nodiscard]] virtual Names fields() const = 0;
  [[nodiscard]] virtual Conventions conventions() const { return {}; }
  [[nodiscard]] virtual OutputDefaults output_defaults() const = 0;
  [[nodiscard]] virtual StageRules stage_rules() const = 0;

  // The problem being filled in. Its dimensions and precision are set before any stage is read.
  [[nodiscard]] virtual std::shared_ptr<Problem> problem() const = 0;

  // Called for [boundary], and for each stage's own before read_stage.
  virtual Boundaries read_boundaries(const Entry& table) = 0;

  // Called for each stage, with the parameters that hold in it, once it is the problem's last.
  virtual void read_stage(const Entry& stage, const Scope& scope) = 0;

  // Called after the stages, with the parameters that hold before them. `file` is the entry's
  // "file", if it has one and the run needs it.
  virtual void read_initial(const Entry& initial, const Scope& scope,
                            std::optional<InitialFile>& file) = 0;

  // Called last. True if it has learnt more about its fields, and has forgotten the stages so that
  // the deck can be read again.
  virtual bool start_over() { return false; }
};

std::unique_ptr<EquationReader> make_equations_reader(const Entry& section);
std::unique_ptr<EquationReader> make_gpe_reader(const Entry& section);
std::unique_ptr<EquationReader> make_heat_reader(const Entry& section);

}  // namespace quench::io
