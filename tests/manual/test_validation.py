"""docs/validation.md against the reference decks, the program and the tests that it names."""

import re
from decimal import Decimal

import pytest
from pages import table_rows

from harness import ROOT, final, settings
from test_references import cases

ROWS = list(table_rows((ROOT / "docs/validation.md").read_text()))


def last_digit(text):
    return 10.0 ** Decimal(text).as_tuple().exponent


@pytest.mark.parametrize(
    "row", [row for row in ROWS if "Test" not in row], ids=lambda row: row["Problem"]
)
def test_a_row_has_its_decks_value_and_the_programs(work, row):
    name, *overrides = re.findall(r"`(.*?)`", row["Deck"])
    column = row["Column"].strip("`")
    work.deck = ROOT / f"tests/reference/{name}.toml"
    run = work.run(*overrides)

    (expectations,) = (
        lines
        for deck, options, lines in (case.values for case in cases())
        if (deck, options) == (work.deck, settings(*overrides))
    )
    pattern = rf"stage {len(run.summary['stages'])}: {column} = (\S+) \+- (\S+)"
    expected, tolerance = map(float, re.search(pattern, "\n".join(expectations)).groups())
    reference = row.get("Published") or row.get("Exact") or row["Computed"]
    assert abs(float(reference) - expected) <= last_digit(reference) / 2
    assert abs(float(row["Quench"]) - expected) <= tolerance
    assert abs(float(row["Quench"]) - final(run)[column]) <= last_digit(row["Quench"])


@pytest.mark.parametrize(
    "row", [row for row in ROWS if "Test" in row], ids=lambda row: row["Method"]
)
def test_an_order_has_the_margin_of_its_test(row):
    files = [*ROOT.glob("tests/program/test_*.py"), *ROOT.glob("tests/solvers/*.cpp")]
    sources = "\n".join(file.read_text() for file in files)
    (body,) = re.findall(rf" {row['Test'].strip('`')}\b.*?(?:\n\n\n|\n}}\n)", sources, flags=re.S)
    margin = re.escape(row["Order"].split()[-1])
    assert re.search(rf"(abs=|, ){margin}\)|> {margin}\n", body)
