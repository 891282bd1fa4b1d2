"""Holds the manual's keys, choices, defaults and functions against the program's own reader."""

import re
import tomllib
from dataclasses import dataclass

import numpy as np
import pytest
from pages import section, table_rows

from harness import CLOUD, PLATE, ROOT, SPREAD, Workspace, errors, settings

BOX = CLOUD.replace("[32, 24]", "[24, 20, 20]\nz = [-5, 5]").replace("exp(", "(9 + noise())*exp(")
BOX = BOX.replace("rotation = 0.3", "dipolar = { strength = 1 }").replace("y^2", "y^2 + z^2")
SOLVE = 'stage=[{kind="%s"}]'
HELD = "boundary.x={temperature='y'}"
PAIR = """
[[heat.materials]]
name = "a"
where = "x < 0.5"
[[heat.materials]]
name = "b"
where = "x > 0.5"
[[heat.contacts]]
between = ["a", "b"]
resistance = 1
"""
PIECE = """
[[boundary.surfaces]]
name = "a"
where = "x < 0.5"
"""


@dataclass
class Table:
    """A table of a deck, and the sections that describe it. The first is its own."""

    path: str
    deck: str
    sections: list
    changes: tuple = ()

    def key(self, name):
        return f"{self.path}.{name}".lstrip(".")

    def text(self):
        return "\n".join(section(*place) for place in self.sections)


STAGE = ("deck.md", "`[[stage]]`")
GPE_STAGE = [("condensates.md", "Stages"), ("modes.md", "Keys of the stage"), STAGE]
HEAT_STAGE = [("heat.md", "Stages"), STAGE]
TABLES = {
    "top level": Table("", BOX, [("deck.md", "Top level")]),
    "parameter": Table(
        "parameters.a", PLATE, [("deck.md", "`[parameters]`")], ("parameters.a={}",)
    ),
    "grid": Table("grid", BOX, [("deck.md", "`[grid]`")]),
    "boundary": Table("boundary", BOX, [("deck.md", "`[boundary]`")]),
    "initial": Table("initial", BOX, [("deck.md", "`[initial]`")]),
    "any stage": Table("stage.1", BOX, [STAGE, *GPE_STAGE]),
    "stage": Table("stage.1", BOX, GPE_STAGE),
    "checks": Table("checks", BOX, [("deck.md", "`[checks]`")]),
    "output": Table("output", BOX, [("deck.md", "`[output]`")]),
    "probe": Table("output.probes.p", BOX, [("deck.md", "`[output]`")]),
    "vortices": Table("output.vortices", BOX, [("vortices.md", "Vortices")]),
    "view": Table("output.views.v", BOX, [("deck.md", "Views")], ("output.views.v.z=0",)),
    "checkpoint": Table("checkpoint", BOX, [("deck.md", "`[checkpoint]`")]),
    "ensemble": Table("ensemble", BOX, [("ensembles.md", "`[ensemble]`")]),
    "gpe": Table(
        "gpe",
        BOX,
        [
            ("condensates.md", "Condensates"),
            ("condensates.md", "Damping and thermal noise (SPGPE)"),
        ],
    ),
    "dipolar": Table("gpe.dipolar", BOX, [("long_range.md", "Dipoles")]),
    "heat": Table("heat", PLATE, [("heat.md", "`[heat]`")]),
    "material": Table("heat.materials.1", PLATE + PAIR, [("heat.md", "Materials")]),
    "contact": Table("heat.contacts.1", PLATE + PAIR, [("heat.md", "Contacts")]),
    "surface": Table("boundary.surfaces.1", PLATE + PIECE, [("heat.md", "Named surfaces")]),
    "heat boundary": Table(
        "boundary", PLATE, [("heat.md", "Boundary conditions"), ("deck.md", "`[boundary]`")]
    ),
    "heat face": Table("boundary.x", PLATE, [("heat.md", "Boundary conditions")]),
    "heat initial": Table("initial", PLATE, [("heat.md", "`[heat]`"), ("deck.md", "`[initial]`")]),
    "heat stage": Table("stage.1", PLATE, HEAT_STAGE),
    "equations stage": Table("stage.1", SPREAD, [("equations.md", "Stages"), STAGE]),
}
# The sections of these have a table of keys of their own.
LISTED = set(TABLES) - {"parameter", "boundary", "probe", "vortices"}
LISTED -= {"heat boundary", "heat face", "heat initial"}
# The deck's sections, to which the manual gives their own headings or pages.
SECTIONS = re.findall(r"`\[+(\w+)\]+`", (ROOT / "docs/deck.md").read_text())


def refusal(tmp_path, table, *changes):
    work = Workspace(tmp_path, table.deck)
    result = work.call("check", work.deck, *settings(*table.changes, *changes))
    return "".join(errors(result))


def accepted_keys(tmp_path, table):
    message = refusal(tmp_path, table, table.key("qqqqqqqq") + "=1")
    return set(re.search(r"unknown key; the keys here are (.*)", message)[1].split(", "))


def key_rows(text):
    for row in table_rows(text):
        for key in re.findall(r"`(\w+)`", row.get("Key", "")):
            yield key, row


def literal(cell):
    """The TOML that a cell of defaults begins with, if it does."""
    value = cell.split(";")[0].strip("`")
    try:
        tomllib.loads(f"value = {value}")
    except tomllib.TOMLDecodeError:
        return None
    return value


@pytest.mark.parametrize("name", TABLES)
def test_the_manual_and_the_reader_have_the_same_keys(tmp_path, name):
    table = TABLES[name]
    accepted = accepted_keys(tmp_path, table)
    in_tables = {key for key, _ in key_rows(table.text())}
    quoted = set(re.findall(r"\w+", " ".join(re.findall(r"`([^`]+)`", table.text()))))
    if name == "top level":
        assert accepted == in_tables | set(SECTIONS)
    elif name in LISTED:
        assert accepted - in_tables <= {"psi"}, "the manual lacks these"
        assert {key for key, _ in key_rows(section(*table.sections[0]))} <= accepted
    else:
        assert accepted <= quoted, "the manual lacks these"


@pytest.mark.parametrize("name", sorted(LISTED))
def test_the_manual_names_every_choice(tmp_path, name):
    table = TABLES[name]
    rows = list(key_rows(section(*table.sections[0])))
    assert rows
    for key in {key for key, row in rows if re.fullmatch(r'`"[a-z_\d]+"`', row.get("Default", ""))}:
        message = refusal(tmp_path, table, table.key(key) + "=qqqqqqqq")
        if words := re.search(r'expected (".*"), not', message):
            assert all(f"`{word}`" in table.text() for word in words[1].split(" or ")), message


@pytest.mark.parametrize(
    ("name", "changes"),
    [
        *((name, []) for name in ["top level", "initial", "output", "gpe", "dipolar", "heat"]),
        ("checks", []),
        ("stage", []),
        ("stage", [SOLVE % "ground_state"]),
        ("heat stage", []),
        ("heat stage", [SOLVE % "steady_state", HELD]),
        ("equations stage", []),
    ],
)
def test_a_default_that_is_written_out_changes_nothing(tmp_path, name, changes):
    table = TABLES[name]
    work = Workspace(tmp_path, table.deck)
    plain = work.run(*changes)
    given = tomllib.loads((plain.directory / "deck.toml").read_text())
    for part in filter(None, table.path.split(".")):
        given = given[int(part) - 1] if part.isdigit() else given.get(part, {})
    defaults = {}
    for key, row in key_rows(section(*table.sections[0])):
        value = literal(row.get("Default", ""))
        is_of_solve = (
            key in ("max_iterations", "symmetry")
            or "residual" in row["Meaning"]
            or "For a steady" in row["Meaning"]
        )
        if value and key not in given and is_of_solve == bool(changes):
            defaults[table.key(key)] = value
    defaults.pop("heat.latent_heat", None)  # which needs a melting range
    assert defaults
    spelt = work.run(*changes, *(f"{key}={value}" for key, value in defaults.items()))
    np.testing.assert_equal(spelt.diagnostics, plain.diagnostics)
    thresholds = [
        [stage["thresholds"] for stage in run.summary["stages"]] for run in (spelt, plain)
    ]
    assert thresholds[0] == thresholds[1]
    assert {path.name for path in spelt.directory.rglob("*")} == {
        path.name for path in plain.directory.rglob("*")
    }


def test_the_manual_and_the_reader_have_the_same_functions():
    cells = " ".join(row["Functions"] for row in table_rows(section("formulas.md", "Functions")))
    documented = set(re.findall(r"\w+", re.sub(r"\(.*?\)", "", cells))) - {"name"}
    files = ("functions", "operators", "multipliers", "integrals_and_noise", "bessel")
    source = "".join((ROOT / f"kernels/formula/{name}.cpp").read_text() for name in files)
    built_in = set(re.findall(r'"([a-z]\w*)"', source)) - {"and", "or", "not", "k2"}
    built_in |= {f"d{axis * n}" for axis in "xyz" for n in (1, 2)}  # whose names a loop makes
    built_in.add("vacuum_noise")  # which the deck's reader makes, as it needs the grid
    assert built_in == documented


def test_the_help_is_enough_to_start_from(work):
    text = work.call("--help").stdout
    name, deck = re.search(r"save this as (\S+):\n(.*?)^Then", text, flags=re.M | re.S).groups()
    (work.path / name).write_text(deck)
    commands = re.findall(r"^  (mpirun -n 2 )?quench (.*)", text, flags=re.M)
    assert len(commands) == 3
    for launcher, words in commands:
        result = work.call(*words.split(), ranks=2 if launcher else 1)
        assert (result.returncode, result.stderr.count("warning: " + name)) == (0, 0), result.stderr
    assert (work.path / re.search(r"open (\S+) in ParaView", text)[1]).exists()
