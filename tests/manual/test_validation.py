"""docs/validation.md against the reference decks, the program and the tests of convergence."""

import re
from decimal import Decimal

import pytest
from pages import table_rows

from harness import ROOT, final, settings
from test_references import cases

ROWS = list(table_rows((ROOT / "docs/validation.md").read_text()))
# The test that measures each order of convergence in the manual.
TEST_OF_METHOD = {
    '`"local_split_step"`, for a moving soliton': (
        "test_a_soliton_on_a_line_converges_at_second_order"
    ),
    "The split step, in a moving trap under changing rotation": (
        "test_second_order_in_a_moving_trap_under_changing_rotation"
    ),
    "The split step, with each term and each pair of terms but noise": (
        "EachTermAndEachPairIsOfSecondOrder"
    ),
    '`"split_step4"`, with each term but damping and a cutoff': (
        "TheFourthOrderHoldsForEachTermAndForAllWithRotation"
    ),
    "A condensate's stencil": "test_a_soliton_converges_at_each_order",
    "Heat, with a varying conductivity": (
        "test_a_seam_and_a_conductivity_that_varies_are_of_second_order"
    ),
    "Heat, with a Dirichlet, Neumann, Robin or radiation condition": (
        "test_each_boundary_is_of_second_order"
    ),
    "Heat, on graded cells": "test_graded_cells_are_of_second_order",
    "Heat, on cylindrical and spherical grids": "test_both_geometries_are_of_second_order",
    "Heat, with a given temperature on a curved surface": (
        "test_a_held_curved_surface_is_of_second_order"
    ),
    "RKL2": "test_order_in_time",
    "Implicit steps": "test_implicit_steps_are_of_second_order",
    "Euler": "test_order_in_time",
    "The operators of `[equations]` on a stencil": (
        "test_every_operator_has_the_stages_order_in_space"
    ),
    "A stencil with boundary conditions that change in time": (
        "test_walls_that_change_in_time_are_second_order"
    ),
    "RK4": "test_rk4_is_fourth_order_in_time",
    "ETDRK4": "test_etdrk4_is_fourth_order_in_time",
}


def last_digit(text):
    return 10.0 ** Decimal(text).as_tuple().exponent


@pytest.mark.parametrize(
    "row", [row for row in ROWS if "Deck" in row], ids=lambda row: row["Problem"]
)
def test_a_row_has_its_decks_value_and_the_programs(work, row):
    name, *overrides = re.findall(r"`(.*?)`", row["Deck"])
    column = row["Column"].strip("`")
    work.deck = ROOT / f"tests/reference/{name}.toml"
    run = work.run(*overrides)

    (expectations,) = (
        lines
        for deck, options, lines, ranks in (case.values for case in cases())
        if (deck, options, ranks) == (work.deck, settings(*overrides), 1)
    )
    pattern = rf"stage {len(run.summary['stages'])}: {column} = (\S+) \+- (\S+)"
    expected, tolerance = map(float, re.search(pattern, "\n".join(expectations)).groups())
    reference = row.get("Published") or row.get("Exact") or row["Computed"]
    assert abs(float(reference) - expected) <= last_digit(reference) / 2
    assert abs(float(row["Quench"]) - expected) <= tolerance
    assert abs(float(row["Quench"]) - final(run)[column]) <= last_digit(row["Quench"])


@pytest.mark.parametrize(
    "row", [row for row in ROWS if "Order" in row], ids=lambda row: row["Method"]
)
def test_an_order_has_the_margin_of_its_test(row):
    files = [*ROOT.glob("tests/program/test_*.py"), *ROOT.glob("tests/solvers/**/*.cpp")]
    sources = "\n".join(file.read_text() for file in files)
    name = TEST_OF_METHOD[row["Method"]]
    (body,) = re.findall(rf" {name}\b.*?(?:\n\n\n|\n}}\n)", sources, flags=re.S)
    margin = re.escape(row["Order"].split()[-1])
    assert re.search(rf"(abs=|, ){margin}\)|> {margin}\n", body)
