"""Tables from CSV files, and tables with steps or a period."""

import re

import numpy as np
import pytest

from harness import Workspace, errors, final, settings
from input_files import deck_with, refusal

PLAIN = "t,core0,core1\n0,5.5,1\n1.25,1100,2\n2,-3,3\n3.5,40,4\n"
ROWS = ([0, 1.25, 2, 3.5], [5.5, 1100, -3, 40])
EUROPEAN = PLAIN.replace(",", ";").replace(".", ",")
NAMED = 'columns = ["t", "core0"]'
FORMS = {
    "plain": PLAIN,
    "excel": "\ufeff" + PLAIN.replace("\n", "\r\n"),
    "old_mac": PLAIN.replace("\n", "\r").rstrip(),
    "unicode_text": PLAIN.replace(",", "\t").encode("utf-16"),
    "windows_1252": PLAIN.replace("core1", "°C").encode("cp1252"),
    "spaces": PLAIN.replace(",", " ,\t"),
    "aligned": PLAIN.replace(",", "   "),
    "quotes": "".join('"' + line.replace(",", '", "') + '"\n' for line in PLAIN.split()),
    "header_of_two_lines": PLAIN.replace("core1", '"core ""1"",\nin W"'),
    "decimal_commas": "sep=;\n" + EUROPEAN,
    "decimal_commas_and_tabs": EUROPEAN.replace(";", "\t"),
    "quoted_decimal_commas": PLAIN.replace("5.5", '"5,5"')
    .replace("1.25", '"1,25"')
    .replace("3.5", '"3,5"'),
    "empty_rows": "\n" + PLAIN.replace("\n", "\n,,\n\n"),
    "titles": 'Power; 5" die, run 3\nRate,1000\n\n' + PLAIN,
    "units": PLAIN.replace("core1\n", "core1\ns,W,W\n"),
    "capitals": PLAIN.upper(),
    "margins": "".join(f",{line},,\n" for line in PLAIN.split()),
    "numpy": "# " + PLAIN.replace("1100", "+1.1E+03") + "# the end\n",
}
RAMP = """\
[parameters]
p = { file = "p.csv" }
period = 1
[grid]
points = [4]
x = [0, 1]
[equations]
u = "p(t)"
[[stage]]
duration = 3
[output]
maxima = { top = "u" }
"""


@pytest.fixture
def line(tmp_path):
    deck = deck_with('{ file = "p.csv" }', [40], [(-3, 7)])
    return Workspace(tmp_path, deck.replace('a = "p"', 'a = "p(x)"'))


def declare(work, **parameters):
    lines = "".join(f"{name} = {value}\n" for name, value in parameters.items())
    work.deck.write_text(work.deck.read_text().replace("[grid]", lines + "[grid]"))


def save(path, content):
    path.write_bytes(content if isinstance(content, bytes) else content.encode())


def test_a_file_gives_the_same_table_however_it_was_saved(line):
    tables = {"headless": '{ file = "headless.txt" }'}
    save(line.path / "headless.txt", PLAIN.partition("\n")[2])
    for name, content in FORMS.items():
        save(line.path / f"{name}.CSV", content)
        tables[name] = f'{{ file = "{name}.CSV" }}'
        tables[name + "_by_name"] = f'{{ file = "{name}.CSV", {NAMED} }}'
    for name, table in tables.items():
        declare(line, **{f"table_{name}": table, name: f'"table_{name}(x)"'})
    run = line.run(
        'parameters.p={ file = "plain.CSV", columns = ["core1", "t"] }',
        f"output.fields={['a', *tables]}",
    )
    (frame,) = run.snapshots
    assert frame["a"] == pytest.approx(np.interp(frame["x"], [1, 2, 3, 4], ROWS[0]))
    for name in tables:
        assert frame[name] == pytest.approx(np.interp(frame["x"], *ROWS)), name


@pytest.mark.parametrize(
    ("content", "keys", "cause"),
    [
        ("", "", "the file is empty"),
        ("t,p\n", "", "two columns of numbers"),
        (b"PK\x03\x04\x00\x00", "", "save it as CSV"),
        (PLAIN.replace("5.5", "n/a"), "", "line 2: 'n/a' in column 2"),
        (PLAIN.replace("\n0,", "\nO,"), "", "line 2: 'O' in column 1"),
        (PLAIN.replace("\n2,", "\n#N/A,"), NAMED, "line 4: '#N/A' in column 1"),
        (PLAIN.replace("-3", "nan"), NAMED, "line 4: 'nan' in column 2"),
        (PLAIN.replace("-3", ""), "", "line 4: column 2 is empty"),
        (PLAIN.replace("3.5", "2"), "", "line 5: column 1 must rise"),
        (PLAIN.replace("1100", "1,100"), "", "line 3: there are 4 cells, but line 1 has 3"),
        (PLAIN.replace("1100", '"1100'), "", "line 3: a quote is never closed"),
        (EUROPEAN.replace("1100", "1.100"), "", "line 3: '1.100' has another decimal mark"),
        ("t;p\n0;5\n1;1.100\n", "", "line 3: the '.' in '1.100' may separate thousands"),
        (",t,p\n0,0,5\n1,0.5,6\n", "", "line 1: the first column has no name"),
        (PLAIN.replace("core0", "power"), NAMED, "line 1: there is no column 'core0', only 't',"),
        (PLAIN.replace("core1", "core0"), NAMED, "line 1: several columns are called 'core0'"),
        ("t [s] core0\n0 1 2\n1 2 3 4\n", NAMED, "line 3: there are 4 cells"),
        ("0,1\n1,2\n", NAMED, "no header names the columns"),
    ],
)
def test_a_fault_in_a_file_is_refused_with_its_line(line, content, keys, cause):
    save(line.path / "p.csv", content)
    message = refusal(line, f'parameters.p={{ file = "p.csv"{", " * bool(keys)}{keys} }}')
    assert "p.csv): " in message
    assert cause in message


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ('{ file = "none.csv" }', "none.csv): there is no such file"),
        ('{ file = "huge.csv" }', "at most 256 MiB"),
        ('{ file = "p.csv", columns = ["t"] }', "the names of two columns"),
        ('{ file = "p.csv", scale = 2 }', "p.scale: a table in a file takes only"),
        ('{ file = "p.csv", interpolation = "cubic" }', 'expected "linear" or "step"'),
        ('{ file = "p.csv", repeat = 3 }', "p.repeat: the rows run from 0 to 3.5"),
        ("{ table = [[0, 1]], repeat = 0 }", "must be positive"),
    ],
)
def test_a_wrong_key_is_refused(line, table, cause):
    save(line.path / "p.csv", PLAIN)
    with (line.path / "huge.csv").open("wb") as file:
        file.truncate(2**28 + 1)
    assert cause in refusal(line, f"parameters.p={table}")


@pytest.mark.parametrize("rows", [3, 300])
def test_steps_and_periods_start_from_the_first_row(line, device, rows):
    at, values = np.linspace(0.7, 2.9, rows), np.cos(np.arange(rows))
    table = np.column_stack([at, values]).tolist()
    declare(line, q=f'{{ table = {table}, repeat = "period" }}', period=3, b='"q(x)"', c='"r(x)"')
    declare(line, r=f'{{ table = {table}, interpolation = "step", repeat = 3 }}')
    run = line.run(
        f'parameters.p={{ table = {table}, interpolation = "step" }}',
        "output.fields=['a', 'b', 'c']",
        device=device,
    )
    (frame,) = run.snapshots
    wrapped = 0.7 + (frame["x"] - 0.7) % 3
    assert frame["b"] == pytest.approx(np.interp(wrapped, at, values))
    for name, x in [("a", frame["x"]), ("c", wrapped)]:
        assert (frame[name] == values[np.maximum(np.searchsorted(at, x) - 1, 0)]).all()


@pytest.mark.parametrize(("interpolation", "energy"), [("linear", 0.5), ("step", 0.1)])
def test_adaptive_steps_miss_no_pulse_of_a_repeating_table(tmp_path, interpolation, energy):
    work = Workspace(tmp_path, RAMP)
    save(work.path / "p.csv", "0,0\n0.2033,0\n0.2042,1000\n0.2043,0\n")
    run = work.run(f"parameters.p.interpolation={interpolation}", "parameters.p.repeat=period")
    assert final(run)["top"] == pytest.approx(3 * energy, rel=1e-4)


def test_a_stage_may_set_another_file(tmp_path):
    work = Workspace(tmp_path, RAMP)
    save(work.path / "p.csv", "0,1\n")
    save(work.path / "q.csv", "0,0\n4,40\n")
    run = work.run('stage=[{duration = 1}, {duration = 1, set = {p = {file = "q.csv"}}}]')
    assert final(run)["top"] == pytest.approx(1 + 15)


def test_resume_follows_the_rows_and_not_the_file(tmp_path):
    work = Workspace(tmp_path, RAMP)
    save(work.path / "p.csv", PLAIN)
    assert work.call(work.deck).returncode == 0
    save(work.path / "p.csv", PLAIN.replace("1100", "1101"))
    (message,) = errors(work.call(work.deck, "--resume", *settings("stage.1.duration=4")))
    assert "parameters.p.file: the run began with other values" in message
    save(work.path / "moved.csv", EUROPEAN)
    moved = settings("stage.1.duration=4", f'parameters.p={{ file = "moved.csv", {NAMED} }}')
    steps = settings("parameters.p.interpolation=step")
    assert "interpolation" in errors(work.call(work.deck, "--resume", *moved, *steps))[0]
    assert work.call(work.deck, "--resume", *moved, ranks=2).returncode == 0


@pytest.mark.long
def test_a_million_rows_are_counted_and_followed(tmp_path):
    work = Workspace(tmp_path, RAMP)
    values = np.random.default_rng(1).integers(100, size=10**6)
    save(work.path / "p.csv", "".join(f"{i}e-3,{value}\n" for i, value in enumerate(values)))
    assert re.search(r"Memory: +27(\.\d)? MiB", work.call("check", work.deck).stdout)
    run = work.run("initial.time=900")
    part = values[900_000:903_001]
    assert final(run)["top"] == pytest.approx((part[1:] + part[:-1]).sum() / 2000, rel=1e-9)
    save(work.path / "p.csv", "1,1\n" * 4_000_001)
    assert "at most 4000000 rows" in refusal(work)
