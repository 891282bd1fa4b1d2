#include "io/deck/allowed.hpp"

#include <fmt/ranges.h>

#include <ranges>

#include "io/deck/special_terms.hpp"

namespace quench::io {
namespace {

// What a formula depends on outside its integrals. Fails if it may not have them, or its noise.
formula::Uses uses_outside_integrals(const Value& value, const Entry& entry,
                                     const Allowed& allowed) {
  const formula::Uses uses = value.uses();
  if (allowed.operators) return uses;
  if (uses.white_noise) entry.fail(kNoiseOutsideRate);
  if (!uses.integrals) return uses;
  if (!allowed.integrals) {
    entry.fail(
        "integral() and mean() may stand only in [equations], in a source of heat, in "
        "gpe.potential, in apply and in [output]. For an initial state, use the first stage's "
        "apply");
  }
  Rewriter hide([](const Expr& node) {
    return is_integral(node.op()) ? std::optional<Expr>(kTime) : std::nullopt;
  });
  return value.each_part(hide).uses();
}

}  // namespace

Formula checked_formula(Value value, const Entry& entry, const Allowed& allowed,
                        const Names& fields) {
  const formula::Uses uses = uses_outside_integrals(value, entry, allowed);
  if (value.uses().wavenumbers && !allowed.wavenumbers) {
    entry.fail(
        "kx, ky, kz and k2 are unknown here. They may stand in the symbol of fourier(), or be "
        "declared in [parameters]");
  }
  if (uses.operators > 0 && !allowed.operators) {
    entry.fail(
        "a derivative of a field, an array, or a formula that jumps or is very long, may stand "
        "only in [equations], in apply and in [output]");
  }
  if (uses.data && !allowed.fields) {
    entry.fail(fmt::format("this may not depend on the fields ({})",
                           fmt::join(std::views::keys(fields), ", ")));
  }
  if (uses.axes != 0 && !allowed.position)
    entry.fail("this may not depend on position or on random draws");
  if (uses.members && !allowed.position && !allowed.members)
    entry.fail("this may not differ between members");
  if (uses.scalars && !allowed.time) entry.fail("this may not depend on time");
  if (!allowed.complex) {
    if (!value.im.is(0)) entry.fail("this must be real, but the formula is complex");
    value = value.re;
  }
  return {value, entry.origin()};
}

}  // namespace quench::io
