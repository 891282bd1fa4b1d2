#include "tests/fuzz/trials.hpp"

#include <stdexcept>

#include "app/setup/resource_estimate.hpp"
#include "io/deck/document.hpp"
#include "io/run/setup.hpp"
#include "kernels/cpu/backend.hpp"
#include "kernels/formula/bind.hpp"
#include "kernels/formula/operators.hpp"
#include "kernels/formula/program.hpp"
#include "solvers/base/errors.hpp"

namespace quench::test {
namespace {

void require(bool holds, const std::string& otherwise) {
  if (!holds) throw std::logic_error(otherwise);
}

Value few_names(const formula::Term& term) {
  if (term.name == "x" || term.name == "y") return Expr::coordinate(term.name == "y" ? 1 : 0);
  if (term.name == "t") return Expr(kTime);
  if (term.name == "i") return {0, 1};
  if (term.name == "u") return Expr::variable(0);
  throw formula::FormulaError("unknown name", term.position);
}

// Whether reading the deck could open files outside it, or transform a grid of any size.
bool reaches_beyond_itself(std::string_view deck) {
  if (deck.find("file") != std::string_view::npos && deck.find('/') != std::string_view::npos)
    return true;
  for (std::size_t at = 0; (at = deck.find("noise", at)) != std::string_view::npos; ++at) {
    if (!deck.substr(at).starts_with("noise()")) return true;
  }
  return false;
}

}  // namespace

void try_formula(std::string_view text) try {
  static const auto operators = formula::operator_functions(2);
  const auto find_operator = [](const std::string& name) {
    return operators.contains(name) ? &operators.at(name) : nullptr;
  };
  formula::SizeLimit limit;
  const Value value = bind_names(formula::parse(text), few_names, 0, find_operator, &limit);
  if (value.uses().data) return;
  const Value placed = value.each_part(Grid{2, {4, 4, 1}}.locator());
  require(formula::Program(std::array{placed.re, placed.im}).results.size() == 2, "no program");
} catch (const formula::FormulaError& error) {
  require(error.position() <= text.size(), "a place beyond the formula");
  require(io::point_at(text, error.position()).ends_with('^'), "no caret");
}

void try_deck(std::string_view text) {
  if (reaches_beyond_itself(text)) return;
  io::Deck deck;
  try {
    deck = io::parse_deck(std::string(text), "deck.toml");
  } catch (const InputError& error) {
    require(std::string_view(error.what()).starts_with("deck.toml:"), error.what());
    return;
  }
  static const std::unique_ptr<Backend> backend = cpu::make_backend(FftChoice::kAuto);
  const app::ResourceEstimate estimate(deck, 3);
  require(estimate.peak_bytes(*backend) > 0 && estimate.disk_bytes() >= 0,
          "an estimate of no size");
  static_cast<void>(estimate.warnings());
  const std::vector<std::string> overrides{"title=printed"};
  const io::Deck again =
      io::parse_deck(io::parse_deck(std::string(text), "deck.toml", overrides).text, "again.toml");
  require(io::print_setup(*again.problem, {}, {}, {}) == io::print_setup(*deck.problem, {}, {}, {}),
          "the deck as run is another deck");
}

}  // namespace quench::test
