"""Follows each page as a reader would: its commands, decks and Python, in order and as written.

The reader's folder has an inputs/ of miniatures, and the runs of those that the page looks at.
"""

import os
import re
import shlex
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pytest
from miniatures import DECKS, TABLES, miniature
from pages import PAGES, Example, examples

import plain_reader
from harness import CLOUD, MPIEXEC, PLATE, PROGRAM, ROOT, SPREAD, Workspace, final
from restarts import STOPPED

FAILED = 3  # the exit status of a run that a check has stopped
NOT_RUN = {
    r"make\b|cmake -S|\.ci/run": "builds and tests, as CI itself does",
    r"cmake --install|pip install": "installs; see tests/installing",
    r"conda ": "fetches a whole toolchain",
    r"sbatch ": "needs Slurm; tests/program/test_cluster.py runs the script against stand-ins",
    r"quench-post paraview \S+\.out|QUENCH_RUN=": "needs ParaView; see tests/paraview",
    r"\[N/2 Kx\]": "is a diagram",
    r"c: linear part": "is output, and has a test below",
}
# A synopsis, or a command that is only named. Its options must be in the help.
INCOMPLETE = re.compile(
    r".*(\bDIR\b|\bDECK\b|\[CASE|\[--json)|(quench (check|bench)|quench-post \w+)( --[\w-]+)*$"
)
# For decks that a page has its reader save, and that are too slow as they stand.
SHORTER = {"spots.toml": ("duration = 5000", "duration = 100")}
# What completes a part of a deck, by the page that shows it.
SURROUNDINGS = {
    "README.md": DECKS["gray_scott"].read_text(),
    "deck.md": CLOUD.replace("[32, 24]", "[32, 24, 16]\nz = [-5, 5]"),
    "walls.md": SPREAD.replace("[equations]", "[equations]\nv = 0"),
    "heat.md": PLATE,
    "restarts.md": CLOUD,
}


def without_times(text):
    return re.sub(r"in [\d.]+ s", "in a moment", text)


def with_sections(deck, text):
    """The deck, with the sections of the text in place of its own."""
    sections = tomllib.loads(text)
    parts = re.split(r"^(?=\[)", deck, flags=re.M)
    kept = [part for part in parts if part.lstrip("[").partition("]")[0] not in sections]
    return "".join(kept) + "\n" + text


class Reader:
    def __init__(self, page, work, tmp_path_factory, capsys):
        self.page, self.work, self.factory, self.capsys = page, work, tmp_path_factory, capsys
        self.variables = {}
        programs = {
            "build/quench": [PROGRAM],
            "build/quench-post": [sys.executable, "-m", "quench"],
            "build/mpirun": [shutil.which(MPIEXEC)],
        }
        for folder in ("build", "inputs"):
            (work.path / folder).mkdir()
        for name, words in programs.items():
            (work.path / name).write_text(f'#!/bin/sh\nexec {shlex.join(map(str, words))} "$@"\n')
            (work.path / name).chmod(0o755)
        for file in [*ROOT.glob("inputs/*.sh"), *TABLES]:
            shutil.copy(file, work.path / "inputs")
        (work.path / "tests").symlink_to(ROOT / "tests")
        self.environment = os.environ | {
            "PATH": f"{work.path / 'build'}:{os.environ['PATH']}",
            "PYTHONPATH": f"{ROOT / 'postprocess'}:{os.environ.get('PYTHONPATH', '')}",
            "CUDA_VISIBLE_DEVICES": "",  # the pages show a CPU's output
        }

    def follow(self, example):
        for name in DECKS:
            if f"inputs/{name}.toml" in example.text:
                deck = miniature(name, self.factory).directory / "deck.toml"
                shutil.copy(deck, self.work.path / f"inputs/{name}.toml")
            elif f"{name}.out" in example.text and not (self.work.path / f"{name}.out").exists():
                run = miniature(name, self.factory).directory
                shutil.copytree(run, self.work.path / f"{name}.out")
        ways = {"sh": self.command, "toml": self.deck, "python": self.python, "cpp": self.cpp}
        (ways | {"csv": self.table})[example.language](example)

    def table(self, example):
        (self.work.path / example.name).write_text(example.text)

    def cpp(self, example):
        """C++ is compiled and run as part of a unit test."""
        test = (ROOT / "tests/solvers/arguments_test.cpp").read_text()
        assert "".join(example.text.split()) in "".join(test.split())

    def shell(self, line):
        return subprocess.run(
            ["bash", "-c", line],
            cwd=self.work.path,
            env=self.environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=300,
        )

    def command(self, example):
        line = example.text
        if any(re.match(pattern, line) for pattern in NOT_RUN):
            return
        if INCOMPLETE.match(line):
            self.look_up(line)
            return
        known = r"(build/)?quench |quench-post |mpirun |inputs/mpirun_job.sh |tail "
        assert re.match(known, line), f"run this here, or say in NOT_RUN why not: {line}"
        result = self.shell(line)
        may_stop = re.search("--wall-time|--stop-after", line)
        fails = any(text.startswith("error:") for text in example.shown)
        statuses = {FAILED} if fails else {0, STOPPED} if may_stop else {0}
        assert result.returncode in statuses, f"{line}\n{result.stderr}"
        printed = without_times(result.stdout + result.stderr).splitlines()
        for shown in example.shown:
            assert without_times(shown) in printed
        warnings = [text for text in printed if text.startswith("warning:")]
        if "inputs/" not in line:  # a miniature may be too coarse
            assert warnings == [text for text in example.shown if text.startswith("warning:")]

        words = shlex.split(line)
        if words[0] == "quench-post":
            self.look_at_files(words, result.stdout)
        elif any(word.endswith(".toml") for word in words) and "check" not in words:
            (deck,) = (Path(word) for word in words if word.endswith(".toml"))
            name = words[words.index("--output") + 1] if "--output" in words else f"{deck.stem}.out"
            status = plain_reader.load(self.work.path / name).summary["status"]
            assert (
                status == {0: "finished", FAILED: "failed", STOPPED: "stopped"}[result.returncode]
            )

    def look_up(self, line):
        program, word = re.search(r"(quench(?:-post)?) \[?([a-z]*)", line).groups()
        result = self.shell(f"{program} {word} --help")
        assert result.returncode == 0, line
        assert f"{program} {word}" in result.stdout
        options = re.findall(r"--[\w-]+", line)
        assert set(options) <= set(re.findall(r"--[\w-]+", result.stdout)), line

    def look_at_files(self, words, printed):
        if words[1] == "compare":
            assert "state_" in printed
            return
        if words[1] == "converge":
            assert "no result" not in printed
            return
        files = [self.work.path / name for name in re.findall(r"\S+\.out/\S*\w", printed)]
        assert files, words
        for file in files:
            assert file.stat().st_size > 0
            if file.suffix in (".png", ".gif"):
                pixels = plt.imread(file)
                assert np.ptp(pixels[..., :3], axis=-1).any(), f"{file} has no colour"

    def deck(self, example):
        if example.name:
            slow, quick = SHORTER.get(example.name, ("", ""))
            assert slow in example.text
            (self.work.path / example.name).write_text(example.text.replace(slow, quick))
            self.command(Example("sh", f"quench check {example.name}"))
            return
        if example.edits:
            deck = self.work.path / example.edits
            deck.write_text(with_sections(deck.read_text(), example.text))
            return
        (self.work.path / "shown.toml").write_text(example.text)
        if "grid" in tomllib.loads(example.text):
            self.command(Example("sh", "quench shown.toml --overwrite"))
            return
        whole = with_sections(SURROUNDINGS[self.page.name], example.text)
        (self.work.path / "shown.toml").write_text(whole)
        self.command(Example("sh", "quench shown.toml --overwrite --stop-after 10"))

    def python(self, example):
        """What a line prints stands in its comment."""
        self.capsys.readouterr()
        exec(compile(example.text, f"an example in {self.page.name}", "exec"), self.variables)
        shown = re.findall(r"^print\(.*  # (.*)", example.text, flags=re.M)
        assert self.capsys.readouterr().out.splitlines() == shown
        if ".plot(" in example.text:
            assert plt.gcf().axes[0].has_data()
        plt.close("all")


@pytest.fixture
def reader_of(tmp_path, tmp_path_factory, capsys, monkeypatch):
    plt.switch_backend("agg")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("QUENCH", str(PROGRAM))
    return lambda page: Reader(page, Workspace(tmp_path, CLOUD), tmp_path_factory, capsys)


@pytest.mark.parametrize(
    "page", [page for page in [*PAGES, *DECKS.values()] if examples(page)], ids=lambda p: p.name
)
def test_a_reader_can_follow(reader_of, page):
    reader = reader_of(page)
    for example in examples(page):
        reader.follow(example)


@pytest.mark.parametrize(
    "example",
    [
        Example("sh", "frobnicate deck.toml"),
        Example("sh", "quench deck.toml --frobnicate"),
        Example("sh", "quench bench --frobnicate"),
        Example("sh", "quench frobnicate DECK"),
        Example("sh", "quench check deck.toml", ["The deck is splendid."]),
        Example("toml", "[checkpoint]\nfrobnicate = 1\n"),
        Example("python", "print(1)  # 2"),
    ],
    ids=lambda example: example.text,
)
def test_a_wrong_example_fails(reader_of, example):
    with pytest.raises(AssertionError):
        reader_of(ROOT / "docs/restarts.md").follow(example)


def test_every_reason_not_to_run_is_still_needed():
    lines = [example.text for page in PAGES for example in examples(page)]
    assert [rule for rule in NOT_RUN if not any(re.match(rule, line) for line in lines)] == []


def test_check_prints_the_split_that_the_manual_shows(work):
    page = (ROOT / "docs/spectral.md").read_text()
    assert (
        re.search(r"c: linear part.*", page)[0] in work.call("check", DECKS["cahn_hilliard"]).stdout
    )


def test_the_array_that_python_writes_starts_a_run(reader_of):
    page = ROOT / "docs/python.md"
    reader = reader_of(page)
    for example in examples(page):
        if "write_arrays" in example.text or "import quench" in example.text:
            reader.follow(example)
    run = reader.work.run(
        "initial={file='start.h5'}", "stage=[{duration=0}]", "output.integrals={x2='x^2 * density'}"
    )
    assert final(run)["x2"] == pytest.approx(1 / 4, rel=1e-3)  # of exp(-2 x^2)


def test_the_script_of_the_first_picture_draws_it(reader_of, tmp_path_factory):
    reader = reader_of(ROOT / "README.md")
    for name in ("vortex_lattice", "dysprosium_droplets", "laser_track"):
        (reader.work.path / f"{name}.out").symlink_to(miniature(name, tmp_path_factory).directory)
    script = ROOT / "docs/pictures/draw_overview.py"
    result = reader.shell(shlex.join([sys.executable, str(script)]))
    assert result.returncode == 0, result.stderr
    for panel in np.array_split(plt.imread(reader.work.path / "overview.png"), 3, axis=1):
        assert np.mean(np.ptp(panel[..., :3], axis=-1) > 0.1) > 0.02
