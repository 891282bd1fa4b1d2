"""report.html."""

import base64
import io
import json
import shutil
from html.parser import HTMLParser

import pytest
from PIL import Image

import quench
from harness import ROOT, Workspace, settings
from ramps import TITLE

# A free packet, which spreads round its box in the second stage.
SPREADING = """\
[grid]
points = [64]
x = [-8, 8]

[gpe]

[initial]
psi = "exp(-x^2/2)"

[[stage]]
duration = 0.1
dt = 0.01

[[stage]]
duration = 10
dt = 0.01

[output]
fields = []
states = false
"""
BRIEF = "stage.2.duration=0.1"


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.texts = [], [], {}
        self.feed(path.read_text(encoding="utf-8"))
        self.notes = "\n".join(self.texts["p"])
        self.text = "".join(map("".join, self.texts.values()))

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.texts.setdefault(self.tags[-1] if self.tags else "", []).append(data)

    def checks(self, stage):
        """The cells of a stage in the first table, by check."""
        cells = self.texts["td"]
        first = cells.index(f"stage {stage}")
        row = [cell for cell in cells[first:] if cell.strip()]
        return dict(zip(self.texts["th"][:5], row[1:], strict=False))


@pytest.fixture
def report_of(tmp_path, post):
    """Runs a job of the spreading packet, and gives the run and its report."""
    work = Workspace(tmp_path, SPREADING)

    def report(*changes, status=0, options=()):
        result = work.call(work.deck, *settings(*changes), "--output", "out", "--resume", *options)
        assert result.returncode == status, result.stderr
        post("report", tmp_path / "out")
        return quench.load(tmp_path / "out"), Page(tmp_path / "out/report.html")

    return report


def test_the_report_stands_alone_and_keeps_text_as_text(copy_of, post):
    run = copy_of("cloud")
    assert f"{run.directory}/report.html" in post("report", run.directory).out
    page = Page(run.directory / "report.html")
    assert page.texts["title"][0] == page.texts["h1"][0] == TITLE
    assert page.texts["pre"][0] == run.deck_text
    assert not {"b", "script", "link"} & {*page.tags}
    assert f"{run.summary['stages'][0]['seconds']:.4g}" in page.texts["td"]
    images = [link.removeprefix("data:image/png;base64,") for link in page.links if link[0] != "#"]
    assert [Image.open(io.BytesIO(base64.b64decode(image))).format for image in images] == [
        "PNG"
    ] * 5


@pytest.mark.parametrize(("name", "pictures"), [("rod", 6), ("part", 4), ("ball", 10)])
def test_every_kind_of_run_has_a_report(copy_of, post, name, pictures):
    run = copy_of(name)
    assert "warning" not in post("report", run.directory).err
    assert Page(run.directory / "report.html").tags.count("img") == pictures


def test_a_report_tells_of_failure_and_damage(work, post):
    deck = settings("gpe.potential=sqrt(0.045 - t)")
    assert work.call(work.deck, *deck, "--output", "out").returncode == 3
    (work.path / "out/snapshots/000000.h5").write_bytes(b"torn")
    (warning,) = post("report", work.path / "out").err.splitlines()
    text = Page(work.path / "out/report.html").text
    assert "Failed: " in text
    assert "000000.h5" in warning.removeprefix("warning: ") in text


def test_a_run_that_has_only_begun_has_a_report(tmp_path, post):
    (tmp_path / "deck.toml").write_bytes("\ufefftitle = 'é'\r\n".encode())
    (tmp_path / "diagnostics.csv").write_text("stage,step,t,norm\n1,0")
    post("report", tmp_path)
    assert "in progress" in Page(tmp_path / "report.html").text
    assert "no diagnostics yet" in post("plot", tmp_path, status=2).err


def test_the_report_opens_with_the_worst_values_and_their_thresholds(report_of):
    run, page = report_of(BRIEF, "stage.2.checks.drift=0.25")
    assert [name for name in page.texts["h2"] if name.strip()][:2] == ["Checks", "Warnings"]
    assert "Every check that was measured passed." in page.notes
    for number, stage in enumerate(run.summary["stages"], start=1):
        assert len(stage["checks"]) == 4
        for name, worst in stage["checks"].items():
            assert page.checks(number)[name] == f"{worst:.3g} ≤ {stage['thresholds'][name]:g}"
    assert page.checks(2)["drift"].endswith(" 0.25")


def test_the_report_tells_a_check_that_is_off_from_one_that_does_not_apply(report_of):
    changes = ["checks.drift=false", "stage.2.checks.drift=true", "boundary.x=wall"]
    _, page = report_of(BRIEF, *changes, "stage.2.checks.sampling=false")
    assert "The check drift was off in stage 1." in page.notes
    assert "The check sampling was off in stage 2." in page.notes
    assert "passed" not in page.notes
    assert (page.checks(1)["drift"], page.checks(1)["edge"]) == ("off", "not measured")
    assert "≤" in page.checks(2)["drift"]


def test_a_run_with_all_checks_off_says_that_nothing_was_checked(report_of):
    _, page = report_of("checks=false")
    assert "Nothing was checked." in page.notes
    assert "The check edge was off in stages 1, 2." in page.notes


def test_the_report_names_the_check_that_stopped_the_run_and_remembers_it(report_of):
    run, page = report_of(status=3)
    assert f"Stopped by the check edge: {run.summary['error']}" in page.notes
    assert "The check edge stopped the run." in page.notes
    assert page.checks(2)["edge"].endswith(" > 0.001")

    _, page = report_of("stage.2.checks.edge=false")
    assert "The check edge failed in stage 2." in page.notes
    assert "stopped" not in page.notes
    assert page.checks(2)["edge"].endswith(" > 0.001, then off")


def test_a_box_that_cuts_the_cloud_is_a_stop_by_a_check(report_of):
    _, page = report_of("stage.2.grid.x=[-1, 1]", status=3)
    assert "The check edge stopped the run." in page.notes


def test_an_unfinished_run_has_not_passed(report_of):
    _, page = report_of(status=75, options=["--stop-after", 15])
    assert "No check had failed where the run ended." in page.notes


@pytest.mark.parametrize("name", ["1/gpe", "1/equations", "2/gpe", "2/heat"])
def test_a_run_of_an_earlier_release_says_that_nothing_was_checked(tmp_path, post, name):
    directory = shutil.copytree(ROOT / "tests/formats" / name, tmp_path / "run")
    post("report", directory)
    assert "Nothing was checked" in Page(directory / "report.html").notes


def test_heat_shows_its_one_check(copy_of, post):
    directory = copy_of("rod").directory
    post("report", directory)
    page = Page(directory / "report.html")
    assert "Every check that was measured passed." in page.notes
    assert page.checks(1)["sampling"].startswith("0 ≤")
    assert "drift" not in page.texts["th"]

    deck = directory / "deck.toml"
    deck.write_text("checks = false\n" + deck.read_text())
    post("report", directory)
    assert "The check sampling was off in stage" in Page(directory / "report.html").notes


def test_warnings_come_once_and_stay_text(report_of, post):
    run, _ = report_of(BRIEF, "output.maxima.root=sqrt(0.055 - t_stage)")
    (logged,) = run.warnings
    summary = run.summary
    assert summary["warnings"] == [logged]
    summary["warnings"].append(TITLE)
    summary["stages"][0]["kind"] = TITLE
    (run.directory / "summary.json").write_text(json.dumps(summary))
    post("report", run.directory)
    page = Page(run.directory / "report.html")
    assert page.texts["li"][:2] == [logged, TITLE]
    assert page.checks(1)["kind"] == TITLE
    assert not {"b", "script"} & {*page.tags}
