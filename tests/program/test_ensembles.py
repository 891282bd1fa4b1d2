"""Each member of an ensemble is its own run, and the means are the means of those runs."""

import json
from xml.etree import ElementTree

import h5py
import numpy as np
import pytest

from ensembles import (
    CHAIN,
    COUNT,
    DECKS,
    ENSEMBLE,
    LINE,
    SLAB,
    VALUES,
    assert_near,
    attempt,
    own_run,
    rows_of,
)
from harness import errors, final

MEMBERS = range(COUNT * len(VALUES))


def fields_in(frame):
    with h5py.File(frame.path) as file:
        return [name for name in file if name not in ("x", "y", "z")]


def frames_of(run):
    views = sorted(path.name for path in run.directory.glob("views/*") if path.is_dir())
    return [*run.snapshots, *(frame for view in views for frame in run.view(view))]


@pytest.mark.parametrize("name", DECKS)
def test_each_member_is_its_own_run(work, device, name):
    work.deck.write_text(DECKS[name])
    tolerance = 1e-8 if name == "chain" else 1e-11
    run = work.run(*ENSEMBLE, device=device)
    assert (
        "The members run in 1 batch" in (run.directory / "log.txt").read_text() or name == "chain"
    )
    alone = [own_run(work, member) for member in MEMBERS]
    last_stage = len(run.summary["stages"])
    for member, own in enumerate(alone):
        rows = rows_of(run.members, run.members["member"] == member + 1)
        assert set(rows["a"]) == {VALUES[member // COUNT]}
        evolving = 2 if name == "chain" else 1
        rows = rows_of(rows, rows["stage"] >= evolving)
        for column, values in rows_of(
            own.diagnostics, own.diagnostics["stage"] >= evolving
        ).items():
            assert_near(rows[column], values, tolerance, column)
        for field in fields_in(own.state(last_stage)):
            expected = own.state(last_stage)[field]
            assert_near(run.state(last_stage)[field][member], expected, tolerance, field)

    for frame, *owns in zip(frames_of(run), *map(frames_of, alone), strict=True):
        assert frame.time == owns[0].time
        for field in set(fields_in(owns[0])) - {"phase"}:
            each = np.array([own[field] for own in owns])
            means = each.reshape(len(VALUES), COUNT, *each.shape[1:]).mean(axis=1)
            assert_near(frame[field], means, tolerance, field)


def test_the_table_of_means_is_that_of_the_members(work):
    work.deck.write_text(LINE)
    run = work.run("ensemble.count=5", "ensemble.scan.a={from=0, to=0.3, count=4}")
    assert list(run.diagnostics["a"][:4]) == [0, 0.1, 0.2, 0.3]
    assert set(run.diagnostics["members"]) == {5}
    for column in "energy", "centre", "middle":
        each = run.members[column].reshape(-1, 5)
        assert_near(run.diagnostics[column], each.mean(axis=1), 1e-14)
        assert_near(run.diagnostics[column + "_error"], each.std(axis=1, ddof=1) / 5**0.5, 1e-14)
    assert set(final(run)) == {"stage", "step", "t"}


def test_without_a_scan_the_summary_and_the_snapshots_are_those_of_one_run(work):
    work.deck.write_text(LINE)
    run = work.run("ensemble.count=3")
    assert final(run)["energy"] == run.diagnostics["energy"][-1]
    assert final(run)["energy_error"] == run.diagnostics["energy_error"][-1] > 0
    assert_near(run.snapshots[-1]["density"], np.mean(np.abs(run.state(1)["psi"]) ** 2, 0), 1e-14)


def test_frames_can_hold_every_member(work):
    work.deck.write_text(LINE)
    run = work.run(*ENSEMBLE, "output.members=true", "output.fields=['density', 'psi']")
    assert list(run.snapshots[-1]["member"]) == [1, 2, 3, 4]
    assert np.array_equal(run.snapshots[-1]["psi"], run.state(1)["psi"])
    listed = ElementTree.parse(run.directory / "snapshots.xmf").iter("Attribute")
    assert {field.get("Name") for field in listed} == {f"density.{m + 1}" for m in MEMBERS}


@pytest.mark.parametrize("name", ["many lines", pytest.param("chain", marks=pytest.mark.long)])
def test_no_bit_depends_on_the_ranks(work, device, name):
    work.deck.write_text(CHAIN if name == "chain" else LINE)
    # These lines make several batches, and the strongest interaction divides the step of one.
    many = "grid.points=[1024]", "stage.1.duration=0.02", "ensemble.count=11"
    changes = ENSEMBLE if name == "chain" else (*many, "ensemble.scan.a=[0, 1, 2, 3000]")
    one, three = (work.run(*changes, "checks=false", ranks=n, device=device) for n in (1, 3))
    assert three.summary["ranks"] == 3
    for file in "members.csv", "diagnostics.csv", "state_1.h5", "snapshots/000001.h5":
        assert (one.directory / file).read_bytes() == (three.directory / file).read_bytes(), file


@pytest.mark.parametrize("precision", ["double", "single"])
def test_a_scan_of_heat_decays_exactly_on_any_ranks(work, device, precision):
    work.deck.write_text(SLAB)
    changes = (
        f"precision={precision}",
        "grid.points=[1024]",
        "heat.conductivity=a",
        "boundary={x_max={temperature=0}}",
        "initial.T=a*cos(pi*x/2)",
        "stage=[{duration=0.002, dt=5e-5}]",
        "ensemble.scan.a={from=0.1, to=2, count=20}",
    )
    one, two = (work.run(*changes, ranks=n, device=device) for n in (1, 2))
    assert "The members run in" in (one.directory / "log.txt").read_text()
    a, x = np.linspace(0.1, 2, 20)[:, None], (np.arange(1024) + 0.5) / 1024
    exact = a * np.exp(-a * np.pi**2 / 4 * 0.002) * np.cos(np.pi * x / 2)
    assert np.abs(one.state(1)["T"] - exact).max() < (1e-6 if precision == "double" else 1e-5)
    for file in "members.csv", "state_1.h5":
        assert (one.directory / file).read_bytes() == (two.directory / file).read_bytes(), file


@pytest.mark.parametrize(("stiffest", "lines"), [(0.1, 0), (100, 1)])
def test_the_log_says_if_rkl2_divides_the_step_of_a_batch(work, stiffest, lines):
    work.deck.write_text(SLAB)
    run = work.run("stage.1.dt=0.1", f"ensemble.scan.a=[0.01, {stiffest}]")
    log = (run.directory / "log.txt").read_text()
    assert log.count("dt = 0.1 is divided for all members of a batch") == lines


def test_what_is_the_same_for_all_is_computed_once(work):
    work.deck.write_text(CHAIN.replace('g = "a"', "g = 1").replace("i*x/2", "i*x*a/4"))
    run = work.run(*ENSEMBLE)
    assert "so one is computed" in (run.directory / "log.txt").read_text()
    assert len(np.unique(run.state(1)["psi"], axis=0)) == 1
    assert len(np.unique(run.state(2)["psi"], axis=0)) == len(MEMBERS)
    solved = rows_of(run.diagnostics, run.diagnostics["stage"] == 1)
    assert list(solved["a"]) == list(VALUES)
    assert list(solved["energy_error"]) == [0, 0]


# u = 1/(1 - a t) has its pole within the stage only for a = 4.
POLE = """\
[parameters]
a = 0
[grid]
points = [8]
x = [0, 1]
[equations]
u = "a*u^2"
[initial]
u = 1
[ensemble]
scan = { a = [0.5, 4, 0.25, 1] }
[[stage]]
duration = 0.5
dt = 0.01
[[stage]]
duration = 0.1
dt = 0.01
[output]
diagnostics_every = 0.1
"""


@pytest.mark.parametrize("ranks", [1, pytest.param(3, marks=pytest.mark.long)])
def test_a_member_that_blows_up_is_named_and_the_others_finish(work, device, ranks):
    work.deck.write_text(POLE)
    result, run = attempt(work, ranks=ranks, device=device)
    assert result.returncode == 3
    (message,) = errors(result)
    assert "1 of the 4 members" in message
    assert "member 2 (a = 4)" in message
    assert [(one["member"], one["stage"]) for one in run.summary["failed_members"]] == [(2, 1)]
    assert run.members["t"][run.members["member"] == 2] == pytest.approx([0, 0.1, 0.2])
    expected = [1 / (1 - a * 0.6) if a < 4 else np.nan for a in (0.5, 4, 0.25, 1)]
    assert_near(run.state(2)["u"][:, 0], expected, 1e-6)
    assert_near(run.snapshots[-1]["u"][:, 0], expected, 1e-6)


def test_a_member_that_a_check_stops_leaves_the_mean(work, device):
    # The cloud's speed is the first draw of each member, and the fastest reach the edge.
    speed = "mean(uniform()*(x < -7.5)) * 32"
    work.deck.write_text(LINE.replace('x^2/2"\ng', '0"\ng').replace(" * (1 + 0.01*noise())", ""))
    changes = (
        f"stage.1.apply.psi=psi*exp(2.5*i*x*{speed})",
        "checks.sampling=false",
        "stage.1.duration=1.4",
        "output={diagnostics_every=0.7}",
    )
    result, run = attempt(work, *changes, "ensemble.count=6", device=device)
    assert result.returncode == 3
    failed = {one["member"]: one["error"] for one in run.summary["failed_members"]}
    assert 0 < len(failed) < 6
    for member in min(failed), min(set(range(1, 7)) - set(failed)):
        own = work.call(
            work.deck,
            *(word for change in (*changes, f"seed={6 + member}") for word in ("--set", change)),
            *("--device", "cpu", "--overwrite"),
        )
        assert errors(own) == ([f"error: {failed[member]}"] if member in failed else [])
    assert list(run.diagnostics["members"][[0, -1]]) == [6, 6 - len(failed)]
    alive = np.nanmean(np.abs(run.state(1)["psi"]) ** 2, axis=0)
    assert_near(run.snapshots[-1]["density"], alive, 1e-13)


def test_a_run_whose_members_all_fail_stops_there(work):
    work.deck.write_text(POLE)
    result, run = attempt(work, "ensemble.scan.a=[4, 5]")
    assert result.returncode == 3
    assert run.summary["failed_stage"] == 1
    assert not list(run.directory.glob("state_*"))


@pytest.mark.parametrize("boundary", ["periodic", "wall"])
@pytest.mark.parametrize("duration", [0, 0.001])
def test_vacuum_noise_fills_the_modes_within_the_cutoff(work, boundary, duration):
    work.deck.write_text(LINE)
    run = work.run(
        f"boundary.x={boundary}",
        "gpe={cutoff=2}",
        "initial={psi='vacuum_noise()', normalize=false}",
        f"stage.1.duration={duration}",
        "ensemble.count=1000",
    )
    modes = 2 * int(2 * 16 / (2 * np.pi)) + 1 if boundary == "periodic" else int(2 * 16 / np.pi)
    assert final(run)["norm"] == pytest.approx(modes / 2, abs=4 * final(run)["norm_error"])
    assert final(run)["norm_error"] == pytest.approx((modes / 4 / 1000) ** 0.5, rel=0.15)
    setup = json.loads((run.directory / "setup.json").read_text())
    assert setup["vacuum_noise"]
    assert setup["stages"][0]["cutoff"] == 2


def test_a_scanned_mass_is_listed_for_each_combination(work):
    work.deck.write_text(LINE)
    run = work.run(*ENSEMBLE, "gpe.mass=a")
    setup = json.loads((run.directory / "setup.json").read_text())
    assert setup["ensemble"]["constants"] == [{"mass": [[1], [2.5]]}]
    assert_near(run.state(1)["psi"][3], own_run(work, 3, "gpe.mass=a").state(1)["psi"], 1e-11)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        (["ensemble.scan.b=[1, 2]"], "does not declare 'b'"),
        (["ensemble.scan.a=[]"], "the list is empty"),
        (["ensemble.scan.a=[1, 2, 1]"], "1 comes twice"),
        (["ensemble.scan.a={from=0, to=1}"], "count"),
        (["ensemble.scan.a=[1, 2]", "grid.x=[-8, '8*a']"], "grid: this must be the same"),
        (["ensemble.scan.a=[1, 2]", "stage.1.dt=0.01/a"], "stage.1.dt: this must be the same"),
        (["ensemble.scan.a=[1, 2]", "stage.1.set.a=3"], "no formula uses this parameter"),
        (["ensemble.scan.a=[1, -1]", "gpe.mass=a"], "with a = -1: "),
        (["ensemble.scan.a=[1, 0]", "gpe.potential=x^2/a"], "with a = 0: "),
        (["ensemble.scan.a=[1,2]", "stage=[{kind='modes', count='1 + a'}]"], "count: this must be"),
        (["ensemble.count=0"], "from 1 to 100000"),
        (["ensemble.count=1000", "ensemble.scan.a={from=0, to=1, count=101}"], "at most 100000"),
        (["ensemble.count=2", "initial.psi=exp(-x^2)"], "would all be the same"),
        (["ensemble.count=2", "output.maxima.member=x"], "two columns named 'member'"),
        (["ensemble.count=1e5", "output.members=true", "grid.points=[1e6]"], "frames of all"),
        (["ensemble.cuont=2"], "count"),
        (["output.members=true"], "the deck has no [ensemble]"),
        (["initial.psi=1 + vacuum_noise()"], "normalize = false"),
    ],
)
def test_bad_input_is_refused_before_any_work(work, changes, cause):
    work.deck.write_text(LINE)
    result, run = attempt(work, *changes)
    assert result.returncode == 2
    (message,) = errors(result)
    assert cause in message
    assert not run.directory.exists()


def test_check_describes_the_members(work):
    work.deck.write_text(LINE + "[ensemble]\ncount = 300\nscan = { a = [1, 2] }\n")
    result = work.call("check", work.deck, "--device", "cpu", "--ranks", 2)
    assert "600 members in 2 combinations, on 2 ranks" in result.stdout
    assert "2 batches of up to 300" in result.stdout


def test_a_field_may_have_the_name_of_a_checkpoints_group(work):
    line = "[parameters]\na=1\n[grid]\npoints=[4]\nx=[0,1]"
    work.deck.write_text(f"{line}\n[equations]\nrestart='-a*restart'")
    stages = "stage=[{duration=0.5, dt=0.01}, {duration=0.5, dt=0.01}]"
    run = work.run(stages, "initial.restart=1", "ensemble.scan.a=[1, 2]")
    assert run.diagnostics["restart_mean"][-1] == pytest.approx(np.exp(-2), rel=1e-7)
