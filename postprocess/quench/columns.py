"""What the columns of diagnostics.csv mean. A deck's own may have any name that is free."""

import re
from collections.abc import Iterable

LEADING = ("stage", "step", "t")
# The solver's own columns that are of one kind, by the problem.
_KINDS = {
    "gpe": {
        "norm": "norm([1-9][0-9]*)?",
        "energy": "energy(_(kinetic|potential|interaction|dipolar))?",
    },
}


def measured(columns: Iterable[str]) -> list[str]:
    return [name for name in columns if name not in LEADING]


def kind_of(problem: str, column: str) -> str | None:
    """The kind of one of a condensate's columns: "norm" or "energy". Otherwise None."""
    patterns = _KINDS.get(problem, {})
    return next((kind for kind in patterns if re.fullmatch(patterns[kind], column)), None)


def is_residual(problem: str, column: str) -> bool:
    """Whether the column is a solve's residual. [equations] leaves that name to the deck."""
    return column == "residual" and problem != "equations"
