// The names that a deck's formulas can use. A scope binds each parameter after those that it uses,
// and evaluates entries in terms of them.
#pragma once

#include <map>
#include <set>
#include <string>

#include "io/deck/allowed.hpp"
#include "io/deck/array_parameters.hpp"
#include "io/deck/definition.hpp"
#include "io/deck/table_parameters.hpp"
#include "kernels/formula/bind.hpp"
#include "kernels/formula/operators.hpp"
#include "solvers/stage/stage.hpp"

namespace quench::io {

// What differs from one equation to another, apart from the fields.
struct Conventions {
  double hbar = 1;
  formula::SpellOut spell_out{};
  int radial_power = 0;  // see operator_functions
};

// What sets the members of a batch apart. A run without an ensemble has one seed, and scans
// nothing.
struct MemberValues {
  formula::Key seeds;
  std::map<std::string, Expr> scanned{};
};

class Scope {
 public:
  Scope(const Entry& parameters, Names fields, int dimensions, const MemberValues& members,
        const Conventions& conventions, TableFiles& table_files);

  // Whether the name is reserved in every deck, whatever its equation.
  static bool is_reserved(const std::string& name);

  // Reads the arrays that are in files, and from now on any that a stage sets. This must wait
  // for the grid, which may itself need other parameters.
  void read_arrays(ArrayParameters& arrays, const Grid& grid);
  // Stops reading arrays until read_arrays is called with the next grid.
  void suspend_arrays() {
    arrays_ = nullptr;
    cell_volume_ = Expr::coordinate(0);
    set_with_grid_.clear();
  }
  // See ArrayParameters::at_own_resolution.
  [[nodiscard]] Expr at_own_resolution(const Expr& formula) const {
    return arrays_ != nullptr ? arrays_->at_own_resolution(formula) : formula;
  }
  // Whether the formula depends on a parameter that was set along with the latest grid.
  [[nodiscard]] bool is_set_with_grid(const Entry& entry) const;

  // Gives the fields new values, as when one turns complex.
  void redefine_fields(const Names& fields);
  // Gives declared parameters the new values in a stage's `set`.
  void redefine(const Entry& set);

  // This scope, but with every derivative left as an operator.
  [[nodiscard]] Scope without_chain_rule() const;

  // Each of these four methods evaluates an entry, and fails if the value is not of its kind.
  [[nodiscard]] Formula formula(const Entry& entry, const Allowed& allowed = {}) const;
  [[nodiscard]] double number(const Entry& entry) const;
  [[nodiscard]] double positive(const Entry& entry) const;
  [[nodiscard]] Index whole(const Entry& entry, Index least, Index most) const;

  // The key of an entry's random draws. It depends only on the seed and the entry's key, so other
  // edits to the deck leave the draws alone.
  [[nodiscard]] formula::Key stream_of(const Entry& entry) const;

  // The field or parameter that the entry's text names.
  [[nodiscard]] NamedFormula named(const Entry& entry) const;
  [[nodiscard]] const Names& fields() const { return fields_; }

 private:
  [[nodiscard]] const Definition* used_by(const formula::Term& term) const;
  [[nodiscard]] formula::Table bind_table(const Definition& table) const;
  [[nodiscard]] Formula checked(const Definition& definition, const Allowed& allowed) const;
  [[nodiscard]] double constant(const Definition& definition) const;
  void bind_parameter(const std::string& name, formula::SizeLimit& limit);
  std::set<std::string> unbind(std::vector<std::string> names);
  void bind_parameters(std::vector<std::string> changed);
  [[nodiscard]] Value bind(const Definition& definition, formula::SizeLimit& limit) const;
  [[nodiscard]] Value look_up(const formula::Term& name) const;

  Names fields_;
  Names reserved_;
  std::map<std::string, formula::Function> operators_;
  Names wavenumbers_;
  Expr cell_volume_ = Expr::coordinate(0);  // a placeholder until the grid is known
  int dimensions_;
  formula::Key seeds_;
  std::map<std::string, Definition> definitions_;
  std::map<std::string, std::set<std::string>> users_;  // the parameters that use each name
  std::set<std::string> set_with_grid_;
  Names values_;
  std::map<std::string, formula::Function> tables_;
  TableFiles* table_files_;
  ArrayParameters* arrays_ = nullptr;
};

}  // namespace quench::io
