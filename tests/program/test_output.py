"""The run directory, and states that are read back."""

import xml.etree.ElementTree as ET

import h5py
import numpy as np
import pytest

import plain_reader
from harness import difference

RAMP = [
    "grid={points=[7, 5, 4], x=[1, 8], y=[-2, 0], z=[3, 5]}",
    "parameters.r2=x + 10*y + 100*z",
    "initial.psi=1 + i",
    "checks=false",
    "output.fields=['r2', 'psi']",
]
TWO_STAGES = "stage=[{duration=0.1, dt=0.01}, {duration=0.05, dt=0.01, apply={psi='2*psi'}}]"


@pytest.mark.parametrize("stride", [1, 2])
def test_the_index_leads_to_every_point(work, stride):
    run = work.run(*RAMP, f"output.stride={stride}", "output.snapshot_every=0.04", ranks=3)
    grids = ET.parse(run.directory / "snapshots.xmf").findall("Domain/Grid/Grid")
    times = [float(grid.find("Time").get("Value")) for grid in grids]
    assert times == [snapshot.time for snapshot in run.snapshots] == [0, 0.04, 0.08, 0.1]

    shape = np.array(grids[-1].find("Topology").get("Dimensions").split(), dtype=int)
    origin, spacing = (np.array(item.text.split(), float) for item in grids[-1].find("Geometry"))
    z, y, x = (origin[axis] + spacing[axis] * np.indices(shape)[axis] for axis in range(3))
    path, dataset = grids[-1].find("Attribute/DataItem").text.split(":")
    snapshot = plain_reader.FieldFile(run.directory / path)
    assert snapshot[dataset] == pytest.approx(x + 10 * y + 100 * z, rel=1e-14)
    assert snapshot["x"] == pytest.approx(np.arange(1.5, 8, stride))


def test_files_say_what_they_are(work):
    run = work.run(TWO_STAGES, "title=a <b> & 'c' \"d\" é", "output.precision=single")
    with h5py.File(run.state(2).path) as file:
        assert (file.attrs["format"], file.attrs["stage"], file.attrs["step"]) == (2, 2, 5)
        assert file.attrs["version"] == run.summary["version"]
        assert file.attrs["deck"] == (run.directory / "deck.toml").read_text()
        assert (file["psi"].shape, file["psi"].dtype) == ((24, 32), np.complex128)
    assert run.snapshots[0]["density"].dtype == np.float32
    assert "a <b> & 'c' \"d\" é" in (run.directory / "log.txt").read_text()


def test_the_summary_repeats_each_stages_last_row(work):
    run = work.run("stage=[{kind='ground_state'}, {duration=0.1, dt=0.01}]", ranks=2)
    summary, table = run.summary, run.diagnostics
    assert (summary["status"], summary["device"], summary["ranks"]) == ("finished", "cpu", 2)
    assert [stage["kind"] for stage in summary["stages"]] == ["ground_state", "evolve"]
    for number, stage in enumerate(summary["stages"], start=1):
        last = {column: cells[table["stage"] == number][-1] for column, cells in table.items()}
        assert stage["final"] == {column: v for column, v in last.items() if not np.isnan(v)}
    assert np.isnan(table["residual"][table["stage"] == 2]).all()


def test_a_time_has_one_snapshot_the_first(work):
    run = work.run(TWO_STAGES)
    assert [snapshot.time for snapshot in run.snapshots] == pytest.approx([0, 0.1, 0.15])
    totals = np.array([snapshot["density"].sum() for snapshot in run.snapshots])
    assert totals / totals[0] == pytest.approx([1, 1, 4])


def test_a_last_solve_replaces_the_snapshot_at_its_time(work):
    run = work.run("stage=[{duration=0.1, dt=0.01}, {kind='ground_state'}]")
    assert len(run.snapshots) == 2
    assert difference(run.snapshots[-1]["density"], abs(run.state(2)["psi"]) ** 2) < 1e-14


def test_the_saved_deck_repeats_the_run(work):
    first = work.run("parameters.g0=7", "grid.points=[20,18]")
    work.deck = first.directory / "deck.toml"
    assert np.array_equal(work.run().state(1)["psi"], first.state(1)["psi"])


def test_a_run_goes_on_from_a_state(work, device):
    whole = work.run("stage=[{duration=0.1, dt=0.01}, {duration=0.1, dt=0.01}]")
    rest = work.run("initial={file='run1/state_1.h5', time=0.1}", device=device, ranks=3)
    assert difference(rest.state(1)["psi"], whole.state(2)["psi"]) < 1e-12
