"""The files that each released format left in tests/formats/ open whole, and resume."""

import shutil

import h5py
import pytest

import plain_reader
from harness import ROOT, difference
from restarts import Job, assert_close

FORMATS = ROOT / "tests/formats"
FINISHED = sorted(path.parent for path in FORMATS.glob("*/*/summary.json"))
# Some stored runs took their slanted part for this staircase of whole cells.
SLANTED = 'solid = "x + y < 1.8"'
STAIRCASE = 'solid = "floor(4*x) + floor(4*y) < 6.5"'


def name_of(stored):
    return str(stored.relative_to(FORMATS))


def datasets(stored):
    with h5py.File(stored.path) as file:
        return [name for name in file if isinstance(file[name], h5py.Dataset)]


@pytest.fixture(params=FINISHED, ids=name_of)
def finished(request, work):
    """A stored run, whose deck is the workspace's."""
    if (request.param / "snapshots.pvd").exists():
        request.getfixturevalue("needs_vtk")
    work.deck.write_text((request.param / "deck.toml").read_text())
    return plain_reader.load(request.param)


@pytest.mark.parametrize("version", sorted(FORMATS.iterdir()), ids=name_of)
@pytest.mark.parametrize("kind", ["[gpe]", "[heat]", "[equations]"])
def test_each_kind_of_problem_has_each_kind_of_file(version, kind):
    runs = [deck.parent for deck in version.rglob("deck.toml") if kind in deck.read_text()]
    for pattern in "checkpoints/*.h5", "state_1.h5", "snapshots/*.h5":
        assert any(list(run.glob(pattern)) for run in runs), pattern


def test_a_stored_deck_still_gives_its_files(work, finished):
    work.deck.write_text(work.deck.read_text().replace(SLANTED, STAIRCASE))
    new = work.run()
    pairs = [
        *zip(finished.snapshots, new.snapshots, strict=True),
        (finished.state(1), new.state(1)),
    ]
    for view in finished.directory.glob("views/*.xmf"):
        pairs += zip(finished.view(view.stem), new.view(view.stem), strict=True)
    for old, again in pairs:
        for name in datasets(old):
            assert again[name] == pytest.approx(old[name], rel=1e-11, abs=1e-11), name
    for path in finished.directory.glob("*.csv"):
        table = new.table(path.name)
        for column, values in finished.table(path.name).items():
            expected = pytest.approx(values, rel=1e-11, abs=1e-11, nan_ok=True)
            assert table[column] == expected, (path.name, column)


def test_a_stored_state_still_starts_a_run(work, finished):
    old = finished.state(1)
    start = f"initial={{file='{old.path}'}}"
    if "[ensemble]" in work.deck.read_text():
        assert "this is an ensemble's file" in work.call("check", work.deck, "--set", start).stderr
        return
    started = work.run(start, "stage.1.duration=0").state(1)
    for name in datasets(old):
        assert difference(started[name], old[name]) < 1e-14, name


def test_a_finished_run_still_goes_on(work, finished):
    job = Job(work)
    shutil.copytree(finished.directory, job.directory)
    work.deck.write_text(work.deck.read_text() + "\n[[stage]]\nduration = 0\n")
    run = job.finish()
    kept = zip(finished.snapshots, run.snapshots, strict=False)
    for old, again in [*kept, (finished.state(1), run.state(2))]:
        for name in datasets(old):
            assert again[name] == pytest.approx(old[name], rel=1e-12, abs=1e-14), name
    assert len(run.snapshots) == len(work.run().snapshots)
    assert "Resuming from" in (job.directory / "log.txt").read_text()


@pytest.mark.parametrize("stored", sorted(FORMATS.glob("*/stopped/*")), ids=name_of)
def test_a_checkpoint_still_resumes(work, stored):
    job = Job(work)
    shutil.copytree(stored, job.directory)
    work.deck = stored / "deck.toml"
    began_as_staircase = SLANTED in work.deck.read_text()
    assert_close(job.finish(), work.run(), tolerance=0.05 if began_as_staircase else 1e-9)
    assert "Resuming from" in (job.directory / "log.txt").read_text()


def test_a_run_that_a_check_stopped_still_goes_on_without_it(work):
    job = Job(work, "checks.edge=false")
    shutil.copytree(FORMATS / "2/failed/edge", job.directory)
    work.deck = FORMATS / "2/failed/edge/deck.toml"
    assert_close(job.finish(), work.run("checks.edge=false"), tolerance=1e-9)
    assert "Resuming from" in (job.directory / "log.txt").read_text()


def test_a_member_that_failed_is_still_known(work):
    job = Job(work)
    shutil.copytree(FORMATS / "3/failed/member", job.directory)
    work.deck = FORMATS / "3/failed/member/deck.toml"
    result = job.call()
    assert result.returncode == 3
    assert "The first is member 1 (width = 1)" in result.stderr
