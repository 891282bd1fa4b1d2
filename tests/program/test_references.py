"""Decks whose comments state their right answers:

# case --set parameters.g=3       starts another run of the same deck
# expect stage 1: energy = 6.25 +- 1e-5
# expect stage 1: steps <= 400    a bound, on a column or on the count of steps
# expect exit 3                   the default is 0
# or exit 2                       to stop with this status is also right
"""

import re
import shlex

import pytest

import plain_reader
from harness import ROOT, errors

VALUE = re.compile(r"expect stage (\d+): (\w+) (?:= (\S+) \+- (\S+)|<= (\S+))")

# These take seconds on one rank.
LONG = re.compile(r"keep/|.*/(heat_sink_on_other_grids-[12]|frozen_noise|part_from_stl)")
# These take 10^5 exchanges or more on a few points, or much work, on ranks that share a device.
SLOW_ON_RANKS = re.compile(
    r"equations/(frozen_noise|frozen_mobility|porous_value|membrane-[123])"
    r"|keep/(polariton|pfhub_1b)|faults/cutoff_trap-[12]|heat/heat_sink_on_other_grids-[12]"
)


def marks_of(name, ranks):
    if ranks > 1 and SLOW_ON_RANKS.match(name):
        return [pytest.mark.long, pytest.mark.slow]
    return [pytest.mark.long] if ranks > 1 or LONG.match(name) else []


def cases():
    for deck in sorted(ROOT.glob("tests/reference/*/*.toml")):
        for number, text in enumerate(
            re.split(r"^# case(?= )", "\n" + deck.read_text(), flags=re.M)
        ):
            expectations = re.findall(r"^# ((?:expect|or exit) .*)", text, flags=re.M)
            if expectations or number > 0:
                options = shlex.split(text.splitlines()[0])
                name = f"{deck.parent.name}/{deck.stem}-{number}"
                for ranks in (1, 3):
                    marks = marks_of(name, ranks)
                    yield pytest.param(
                        deck, options, expectations, ranks, id=f"{name}-{ranks}", marks=marks
                    )


@pytest.mark.parametrize(("deck", "options", "expectations", "ranks"), list(cases()))
def test_reference(request, work, device, ranks, deck, options, expectations):
    assert expectations
    if ".stl" in deck.read_text():
        request.getfixturevalue("needs_vtk")
    result = work.call(deck, *options, "--device", device, "--output", "out", ranks=ranks)
    exits = [int(line.split()[2]) for line in expectations if line.startswith("expect exit")]
    if f"or exit {result.returncode}" not in expectations:
        assert result.returncode == (exits[0] if exits else 0), result.stderr
    if result.returncode != 0:
        assert len(errors(result)) == 1, result.stderr
        return
    stages = plain_reader.load(work.path / "out").summary["stages"]
    for line in expectations:
        if line.startswith("expect stage"):
            number, column, value, tolerance, bound = VALUE.match(line).groups()
            stage = stages[int(number) - 1]
            found = (stage["final"] | {"steps": stage["steps"]})[column]
            if bound:
                assert found <= float(bound), line
            else:
                assert found == pytest.approx(float(value), abs=float(tolerance), rel=0), line
