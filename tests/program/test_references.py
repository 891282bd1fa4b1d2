"""Decks whose comments state their right answers:

# case --set parameters.g=3       starts another run of the same deck
# expect stage 1: energy = 6.25 +- 1e-5
# expect exit 3                   the default is 0
"""

import re
import shlex

import pytest

import plain_reader
from harness import ROOT


def cases():
    for deck in sorted(ROOT.glob("tests/reference/*/*.toml")):
        for number, text in enumerate(
            re.split(r"^# case(?= )", "\n" + deck.read_text(), flags=re.M)
        ):
            expectations = re.findall(r"^# expect (.*)", text, flags=re.M)
            if expectations or number > 0:
                options = shlex.split(text.splitlines()[0])
                yield pytest.param(deck, options, expectations, id=f"{deck.stem}-{number}")


@pytest.mark.parametrize("ranks", [1, pytest.param(3, marks=pytest.mark.long)])
@pytest.mark.parametrize(("deck", "options", "expectations"), list(cases()))
def test_reference(work, device, ranks, deck, options, expectations):
    assert expectations
    result = work.call(deck, *options, "--device", device, "--output", "out", ranks=ranks)
    exits = [int(line.split()[1]) for line in expectations if line.startswith("exit")]
    assert result.returncode == (exits[0] if exits else 0), result.stderr
    for line in expectations:
        if not line.startswith("exit"):
            stage, column, value, tolerance = re.match(
                r"stage (\d+): (\w+) = (\S+) \+- (\S+)", line
            ).groups()
            final = plain_reader.load(work.path / "out").summary["stages"][int(stage) - 1]["final"]
            assert final[column] == pytest.approx(float(value), abs=float(tolerance), rel=0), line
