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
    "heat": {"flow": "flow_([xyz]_(min|max)|surface)"},
}


def measured(columns: Iterable[str]) -> list[str]:
    return [name for name in columns if name not in LEADING]


def kind_of(problem: str, column: str) -> str | None:
    """One of "norm", "energy" and "flow", if it is any of the solver's."""
    patterns = _KINDS.get(problem, {})
    return next((kind for kind in patterns if re.fullmatch(patterns[kind], column)), None)


def is_residual(problem: str, column: str) -> bool:
    """[equations] has no solves, so it leaves the name to the deck."""
    return column == "residual" and problem != "equations"
