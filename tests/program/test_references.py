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


def cases():
    for deck in sorted(ROOT.glob("tests/reference/*/*.toml")):
        for number, text in enumerate(
            re.split(r"^# case(?= )", "\n" + deck.read_text(), flags=re.M)
        ):
            expectations = re.findall(r"^# ((?:expect|or exit) .*)", text, flags=re.M)
            if expectations or number > 0:
                options = shlex.split(text.splitlines()[0])
                name = f"{deck.parent.name}/{deck.stem}-{number}"
                marks = [pytest.mark.long] if deck.parent.name == "keep" else []
                yield pytest.param(deck, options, expectations, id=name, marks=marks)


@pytest.mark.parametrize("ranks", [1, pytest.param(3, marks=pytest.mark.long)])
@pytest.mark.parametrize(("deck", "options", "expectations"), list(cases()))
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
