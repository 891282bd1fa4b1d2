"""report.html: one page on a run, which needs no other file."""

import base64
import io
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from html import escape
from importlib.resources import files
from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from quench.balance import REMAINDER, SOURCE, STORED, TOTAL, energy_balance
from quench.checks import HEAT_CHECKS, NAMES, StageChecks, checks_of, stopping_check
from quench.columns import ERROR_SUFFIX
from quench.ensemble import describe, listed
from quench.errors import QuenchError
from quench.files import atomic_write, with_progress
from quench.formats import FORMAT
from quench.mode_files import mode_stages
from quench.pictures.cuts import is_volume
from quench.pictures.diagnostics import draw_conservation, draw_diagnostics
from quench.pictures.excitations import draw_mode_spectrum
from quench.pictures.fields import default_fields, draw_fields
from quench.pictures.history import draw_history
from quench.pictures.scans import MAX_PARAMETERS, draw_scan, scan_of
from quench.run import Run
from quench.series import Series
from quench.units import Units

# The solver knows a report by this opening, and deletes it with the run.
OPENING = f"<!DOCTYPE html><!-- quench-post report, format {FORMAT} -->"
MAX_LOG_LINES = 400
MAX_FAILED_MEMBERS = 100

Drawing = tuple[str, Callable[[], Figure | None]]  # a caption, and what draws it


def write_report(run: Run, path: Path) -> list[str]:
    """Writes the page. Returns the reasons for any missing pictures, which the page shows too."""
    faults: list[str] = []
    with atomic_write(path) as temp_path:
        temp_path.write_text(_page(run, faults), encoding="utf-8", errors="replace")
    return list(dict.fromkeys(faults))


def _page(run: Run, faults: list[str]) -> str:
    summary, title = run.summary, escape(run.title)
    log = escape(_shortened(run.log))
    sections = {
        "Ensemble": _ensemble(run, summary, faults),
        "Checks": _checks(run, summary),
        "Warnings": _list(run.warnings) if run.warnings else "<p>None.</p>",
        "Pictures": _figures(list(_pictures_of(run)), faults) or "<p>The run has no fields.</p>",
        "Modes": _modes(run, faults),
        "Conservation": _figures([(_CONSERVATION, partial(draw_conservation, run))], faults),
        "Balance": _balances(run),
        "Diagnostics": _figures([("diagnostics.csv", partial(draw_diagnostics, run))], faults)
        + _last_rows(run),
        "Speed": _speed(run, summary),
        "Deck": f"<pre>{escape(run.deck_text)}</pre>",
        "Log": f"<details><summary>log.txt</summary><pre>{log}</pre></details>",
    }
    links = " ".join(f'<a href="#{name}">{name}</a>' for name, body in sections.items() if body)
    bodies = "".join(f'<h2 id="{n}">{n}</h2>\n{body}\n' for n, body in sections.items() if body)
    style = (files("quench") / "report.css").read_text()
    return f"""{OPENING}
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{title}</title>
<style>{style}</style>
</head>
<body>
<h1>{title}</h1>
<p class="status {escape(run.status)}">{escape(_outcome(summary))}</p>
<nav>{links}</nav>
{bodies}</body>
</html>
"""


_CHECKS = (
    "Each cell has the stage's worst value, and then the threshold. "
    "A check is not measured where it does not apply."
)
_CONSERVATION = (
    "A closed system keeps its norm and its energy, or its heat. "
    "Sources, open faces and terms that depend on time change them."
)
_ERRORS = "Columns are means over the members. Bands and bars show one standard error."
_BALANCE = (
    "Heat that enters counts as positive, so a steady state's powers add up to 0. "
    "An energy is a power integrated over the rows of diagnostics.csv by the trapezoidal rule, "
    "and the remainder is mostly that rule's error: where powers change quickly, "
    "a smaller diagnostics_every reduces it."
)


def _outcome(summary: dict[str, Any]) -> str:
    match summary.get("status"):
        case "finished":
            return "Finished."
        case "stopped":
            return f"Stopped by {summary.get('stopped_by')}. Run again with --resume to go on."
        case "failed" if failed := summary.get("failed_members"):
            return f"{len(failed)} of the members failed: {summary.get('error')}"
        case "failed" if name := stopping_check(summary):
            return f"Stopped by the check {name}: {summary['error']}"
        case "failed":
            return f"Failed: {summary.get('error')}"
    return "The run is in progress, or was killed. This is what it has written so far."


def _ensemble(run: Run, summary: dict[str, Any], faults: list[str]) -> str:
    if (ensemble := run.ensemble) is None:
        return ""
    each = f", {ensemble.count} for each combination" if ensemble.scan else ""
    facts = [f"{ensemble.size} members{each}."]
    facts += [f"{name} takes {listed(values)}." for name, values in ensemble.scan.items()]
    parts = [_list(facts), "" if ensemble.member else f"<p>{_ERRORS}</p>"]
    if failed := summary.get("failed_members", []):
        shown = failed[:MAX_FAILED_MEMBERS]
        rest = f" The table has the first {len(shown)}." if len(shown) < len(failed) else ""
        rows = [
            [
                f["member"],
                describe(ensemble.values_of(f["member"])),
                f["stage"],
                Units(run).time.text(f["t"]),
                f["error"],
            ]
            for f in shown
        ]
        parts.append(
            _note(f"Failed members are left out of the means from then on.{rest}", "failed")
        )
        parts.append(_table(["failed member", "parameters", "stage", "t", "error"], rows))
    if varying := ensemble.varying:
        plane = run.select(**{name: ensemble.scan[name][0] for name in varying[MAX_PARAMETERS:]})
        drawing = "The scan, in the last row", lambda: draw_scan(plane, scan_of(plane))
        parts.append(_figures([drawing], faults))
    return "\n".join(parts)


def _some_combinations(run: Run) -> list[Run]:
    """The first, middle and last combination of a scan, or else the run, ready to be drawn."""
    if (ensemble := run.ensemble) is None:
        return [run]
    scan = {name: ensemble.scan[name] for name in ensemble.varying}
    picks = [
        {n: own[int(share * (len(own) - 1))] for n, own in scan.items()} for share in (0, 0.5, 1)
    ]
    return list(dict.fromkeys(run.select(**values).averaged() for values in picks))


def _checks(run: Run, summary: dict[str, Any]) -> str:
    if not summary:
        return _note("The checks' values come when the run ends.")
    if not any("checks" in stage for stage in summary.get("stages", [])):
        return _note("Nothing was checked: the summary has no record of checks.")
    stages, names = checks_of(run), HEAT_CHECKS if run.problem == "heat" else NAMES
    rows = [
        [f"stage {number}", stage.kind, *(_check_cell(stage, name) for name in names)]
        for number, stage in stages.items()
    ]
    table = _table(["", "kind", *names], rows)
    return f"{_verdicts(stages, names, summary)}\n{table}\n<p>{_CHECKS}</p>"


def _verdicts(stages: dict[int, StageChecks], names: Sequence[str], summary: dict[str, Any]) -> str:
    """A sentence on each check that failed or was off, or else one on all of them."""
    notes = []
    culprit = stopping_check(summary)
    if culprit:
        notes.append(_note(f"The check {culprit} stopped the run.", "failed"))
    for name in names:
        failed = [n for n, s in stages.items() if name in s.measured and s.measured[name].failed]
        if failed and name != culprit:
            notes.append(_note(f"The check {name} failed in {_stage_list(failed)}.", "failed"))
        if off := [n for n, stage in stages.items() if name in stage.off]:
            notes.append(_note(f"The check {name} was off in {_stage_list(off)}."))
    if not any(stage.measured for stage in stages.values()):
        notes.insert(0, _note("Nothing was checked."))
    if notes:
        return "\n".join(notes)
    if summary.get("status") == "finished":
        return _note("Every check that was measured passed.", "finished")
    return _note("No check had failed where the run ended.")


def _check_cell(stage: StageChecks, name: str) -> str:
    if (found := stage.measured.get(name)) is None:
        return "off" if name in stage.off else "not measured"
    text = f"{found.worst:.3g} {'>' if found.failed else '≤'} {found.threshold:g}"
    return f"{text}, then off" if name in stage.off else text


def _stage_list(numbers: Sequence[int]) -> str:
    return f"stage{'s' if len(numbers) > 1 else ''} {', '.join(map(str, numbers))}"


def _note(text: str, mood: str = "") -> str:
    return f'<p class="status {mood}">{escape(text)}</p>'


def _modes(run: Run, faults: list[str]) -> str:
    """The spectrum and the table of each modes stage. Of a scan, one parameter varies."""
    if not run.has_setup:
        return ""
    if (ensemble := run.ensemble) and (others := ensemble.varying[1:]):
        run = run.select(**{name: ensemble.scan[name][0] for name in others})
    parts = []
    for stage in mode_stages(run.stages):
        try:
            table = Units(run).with_mode_columns(_some_combinations(run)[0].mode_table(stage))
        except QuenchError as error:
            if run.status == "finished":
                faults.append(str(error))
            parts.append(_note(str(error), "failed" if run.status == "finished" else ""))
            continue
        if table.empty:
            parts.append(_note(f"No mode of stage {stage} converged.", "failed"))
            continue
        drawing = f"The modes of stage {stage}", partial(draw_mode_spectrum, run, stage)
        rows = [[f"mode {n}", *(f"{x:.7g}" for x in row)] for n, row in table.iterrows()]
        parts += [_figures([drawing], faults), _table([f"stage {stage}", *table.columns], rows)]
    return "\n".join(parts)


def _balances(run: Run) -> str:
    run = _some_combinations(run)[0]
    balances = energy_balance(run)
    if not balances:
        return ""
    parts = [f"<p>{_BALANCE}</p>"]
    if (ensemble := run.ensemble) and ensemble.label:
        parts.append(f"<p>This is for {escape(ensemble.label)}.</p>")
    if not any(SOURCE in balance.index for balance in balances.values()):
        parts.append(_note(f"This run lacks {SOURCE} and {STORED}, so only its flows are listed."))
    for stage, balance in balances.items():
        titles = {"power": "power at the end", "energy": "energy over the stage"}
        rows = [
            [name, *(_balance_cell(balance[column], name) for column in balance)]
            for name in balance.index
        ]
        parts.append(_table([f"stage {stage}", *(titles[str(column)] for column in balance)], rows))
    return "\n".join(parts)


def _balance_cell(column: pd.Series, name: str) -> str:
    """A number, and for a sum that may cancel, its share of the largest term."""
    value = column[name]
    if value != value:
        return ""
    largest = column.drop([TOTAL, REMAINDER], errors="ignore").abs().max()
    may_cancel = name == REMAINDER or (name == TOTAL and column.name == "power")
    share = f" ({100 * abs(value) / largest:.2g}% of the largest)" if may_cancel and largest else ""
    return f"{value:.6g}{share}"


def _pictures_of(run: Run) -> Iterator[Drawing]:
    runs = _some_combinations(run)
    for own in runs:
        yield from _pictures_of_one(own, only_last=len(runs) > 1)


def _pictures_of_one(run: Run, only_last: bool) -> Iterator[Drawing]:
    every = dict(run.series())
    for place, series in every.items():
        count = len(series)
        shown = (
            {0, count // 2, count - 1} if place == "snapshots" and not only_last else {count - 1}
        )
        for number in sorted(shown):
            caption = f"{place}, frame {number + 1} of {count}"
            yield caption, partial(_draw_frame, run, series, number)
        yield f"{place}, over time", partial(_draw_course, run, series)
        yield f"{place}, last frame", partial(_draw_volume, run, series)
    if "snapshots" not in every and run.states:
        yield "The last state", lambda: draw_fields(run, run.state())


def _draw_frame(run: Run, series: Series, number: int) -> Figure:
    frame = series[number]
    return draw_fields(run, frame, default_fields(run, frame)[: max(4, 2 * run.components)])


def _draw_course(run: Run, series: Series) -> Figure | None:
    return draw_history(run, series) if len(series) > 2 and len(series[-1].dims) == 1 else None


def _draw_volume(run: Run, series: Series) -> Figure | None:
    if is_volume(frame := series[-1]):
        from quench.pictures.surfaces import NoSurfaceError, draw_surfaces  # VTK is slow to import

        with suppress(NoSurfaceError):
            return draw_surfaces(run, frame)
    return None


def _figures(drawings: Sequence[Drawing], faults: list[str]) -> str:
    parts = []
    for caption, draw in with_progress(drawings, "Drawing"):
        try:
            figure = draw()
        except (QuenchError, ImportError) as error:  # only isosurfaces need VTK
            faults.append(str(error))
            parts.append(f'<p class="failed">{escape(str(error))}</p>')
            continue
        if figure is None:
            continue
        image = io.BytesIO()
        figure.savefig(image, format="png")
        figure.clear()  # its arrays would wait for the collector
        source = "data:image/png;base64," + base64.b64encode(image.getvalue()).decode()
        parts.append(
            f'<figure><img alt="{escape(caption)}" src="{source}">'
            f"<figcaption>{escape(caption)}</figcaption></figure>"
        )
    return "\n".join(dict.fromkeys(parts))


def _list(items: Sequence[str]) -> str:
    return "<ul>" + "".join(f"<li>{escape(item)}</li>" for item in items) + "</ul>"


def _table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> str:
    def line(cells: Sequence[object], tag: str) -> str:
        return "<tr>" + "".join(f"<{tag}>{escape(str(c))}</{tag}>" for c in cells) + "</tr>"

    body = "\n".join(line(row, "td") for row in rows)
    return f'<div class="table"><table>{line(header, "th")}\n{body}</table></div>'


def _last_rows(run: Run) -> str:
    last = (
        _some_combinations(run)[0]
        .diagnostics.drop_duplicates("stage", keep="last")
        .set_index("stage")
    )
    rows, units = [], Units(run)
    for name in last.columns:
        unit = units.of_column(re.sub(f"{ERROR_SUFFIX}_?$", "", name) if run.ensemble else name)
        cells = ("" if value != value else f"{value / unit.size:.12g}" for value in last[name])
        rows.append([unit.label(name), *cells])
    return _table(["last row of", *(f"stage {n}" for n in last.index)], rows) if len(last) else ""


def _speed(run: Run, summary: dict[str, Any]) -> str:
    last_job = run.log[max(run.log.rfind("\nDevice:"), 0) :]
    setting = re.findall(r"^(Device|Grid|Split|Memory|Transport): +(.*)", last_job, re.MULTILINE)
    rows = []
    for number, stage in enumerate(summary.get("stages", []), start=1):
        steps, seconds = stage["steps"], stage["seconds"]
        each = f"{1e3 * seconds / steps:.3g}" if steps else ""
        rows.append([f"stage {number}", stage["kind"], steps, f"{seconds:.4g}", each])
    header = ["", "kind", "steps or iterations", "seconds", "ms each, with output"]
    return _list([f"{name}: {text}" for name, text in setting]) + (
        _table(header, rows) if rows else "<p>Times come when the run ends.</p>"
    )


def _shortened(log: str) -> str:
    lines, half = log.splitlines(), MAX_LOG_LINES // 2
    if len(lines) > MAX_LOG_LINES:
        lines[half:-half] = [f"[{len(lines) - 2 * half} lines left out]"]
    return "\n".join(lines)
