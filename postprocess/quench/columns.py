"""What the columns of diagnostics.csv mean. A deck's own may have any name that is free."""

import re
from collections.abc import Container, Hashable, Iterable

from quench.ensemble import MEMBER, Ensemble

LEADING = ("stage", "step", "t")
MEMBERS = "members"  # the column that counts the members in an ensemble's mean
ERROR_SUFFIX = "_error"  # follows a mean's name in the column of its standard error
REDUCTIONS = ("integrals", "maxima", "minima")  # the keys of [output] that add a formula's column
# Patterns for the solver's columns that measure the same quantity, by problem and quantity.
_KINDS = {
    "gpe": {
        "norm": "norm([1-9][0-9]*)?",
        "energy": "energy(_(kinetic|potential|interaction|dipolar|nonlocal))?",
    },
}


def measured(columns: Iterable[str], ensemble: Ensemble | None) -> list[str]:
    """The columns without those that label a row, and without the errors of means."""
    names = [name for name in columns if name not in LEADING]
    if ensemble is None:
        return names
    if MEMBERS in names:
        return names[names.index(MEMBERS) + 1 :: 2]
    return [name for name in names if name not in (MEMBER, *ensemble.scan)]


def error_of(name: str, columns: Container[Hashable]) -> str:
    """The column of a mean's standard error. It ends in "_" if the deck took the usual name."""
    spare = f"{name}{ERROR_SUFFIX}_"
    return spare if spare in columns else name + ERROR_SUFFIX


def kind_of(problem: str, column: str) -> str | None:
    """Whether a condensate's column is a "norm" or an "energy". Any other column gives None."""
    patterns = _KINDS.get(problem, {})
    return next((kind for kind in patterns if re.fullmatch(patterns[kind], column)), None)


def mode_of(problem: str, column: str) -> int | None:
    """The number of the Bogoliubov mode whose frequency the column holds, if it holds one."""
    found = re.fullmatch("frequency_([1-9][0-9]*)", column)
    return int(found[1]) if found and problem == "gpe" else None


def is_residual(problem: str, column: str) -> bool:
    """Whether the column is a solve's residual. [equations] leaves that name to the deck."""
    return column == "residual" and problem != "equations"
