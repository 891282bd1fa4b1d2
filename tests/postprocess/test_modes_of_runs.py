"""The modes that the program finds, through the package and back into the program."""

import numpy as np
import pytest

import quench
from harness import Workspace, difference
from quench.analysis import dynamic_structure_factor
from quench.pictures.diagnostics import draw_diagnostics
from quench.pictures.excitations import draw_mode_spectrum
from quench.units import Unit, Units
from quench.variations import shorter_steps

# Its modes have the frequencies 2 k + sqrt(e (e + 2 mu)), with e = k^2 / 2.
FLOW = """\
[parameters]
mu = 1
speed = 2

[grid]
points = [32]
x = [0, "2*pi"]

[gpe]
g = "2*pi*mu"

[initial]
psi = "exp(i*speed*x)"

[[stage]]
kind = "modes"
count = 6
"""
# Two species in SI, of which one moves in the other's mean field.
TRAP = """\
[parameters]
m = "87*amu"
w = "2*pi*50"
g0 = "hbar*w*1e-8"

[grid]
points = [48]
x = [-12e-6, 12e-6]

[gpe]
units = "si"
components = 2
mass = "m"
norm = [600, 400]
potential = "m*w^2*x^2/2"
g = [["g0", "g0/2"], ["g0/2", "g0"]]

[[stage]]
kind = "ground_state"

[[stage]]
kind = "modes"
count = 6
"""


def test_an_excited_state_swings_as_its_movie_shows(tmp_path, device):
    work = Workspace(tmp_path, TRAP)
    run = quench.load(work.run(device=device).directory)
    modes, amplitude = run.modes(), 1e-3
    quench.write_excited_state(tmp_path / "start.h5", modes, 3, amplitude, phase=0.5)
    stage = "stage=[{duration=4e-3, dt=1e-5}]"
    later = quench.load(work.run("initial.file=start.h5", stage, device=device).directory).state()
    frame = quench.Excitation(modes, 3).frame(4e-3, phase=0.5)
    for name in ("density1", "density2"):
        change = (later[name] - modes[name]).values / amplitude
        assert difference(change, frame[f"delta_{name}"].values) < 0.02

    response = dynamic_structure_factor(run, modes).sel(k=1e5, method="nearest")
    assert float(response.f_sum_share) == pytest.approx(1, abs=1e-3)
    kohn = response.frequency[int(response.weight.argmax("mode"))]
    assert float(kohn) == pytest.approx(2 * np.pi * 50, rel=1e-5)


def test_a_flow_has_the_exact_weights_and_a_report(tmp_path, device, post):
    run = quench.load(Workspace(tmp_path, FLOW).run(device=device).directory)
    found = dynamic_structure_factor(run, run.modes())
    k = found.k.values[found.weight.argmax("k").values]
    energies = np.sqrt(k**2 / 2 * (k**2 / 2 + 2))
    assert found.frequency.values == pytest.approx(2 * k + energies, rel=1e-6)
    assert found.weight.sum("k").values == pytest.approx(k**2 / 2 / energies, rel=1e-5)
    assert shorter_steps(run.deck, run).changes == {"stage.1.tolerance": "(1e-06) / 10"}

    assert post("report", run.directory).err == ""
    page = (run.directory / "report.html").read_text()
    assert 'alt="The modes of stage 1"' in page
    assert "<td>mode 1</td><td>-0.59167" in page


def test_a_scan_has_a_spectrum_but_no_fields(tmp_path, device):
    scan = "ensemble.scan={mu=[1, 2]}", "parameters.speed=0", "stage.1.count=2"
    run = quench.load(Workspace(tmp_path, FLOW).run(*scan, device=device).directory)
    mu, frequencies = draw_mode_spectrum(run).axes[0].lines[0].get_data()
    assert mu.tolist() == [1, 1, 2, 2]
    assert frequencies == pytest.approx(np.sqrt(1 / 4 + mu), rel=1e-6)
    with pytest.raises(quench.QuenchError, match="not their fields"):
        run.modes()


@pytest.mark.parametrize("name", ["frequency", "mode", "vortex_length", "_f"])
def test_a_scanned_parameter_may_have_any_name(tmp_path, name):
    deck = {
        "parameters": {name: 50, "m": "87*amu"},
        "ensemble": {"scan": {name: [50, 80]}},
        "grid": {"points": [32], "x": [-8e-6, 8e-6]},
        "gpe": {"units": "si", "mass": "m", "potential": f"m*(2*pi*{name}*x)^2/2"},
        "stage": [{"kind": "ground_state"}, {"kind": "modes", "count": 1}],
    }
    run = quench.simulate(deck, output=tmp_path / "out", device="cpu", progress=False)
    scanned, hertz = draw_mode_spectrum(run).axes[0].lines[0].get_data()
    assert scanned.tolist() == [50, 80] == pytest.approx(hertz, rel=1e-4)
    assert run.mode_table().reset_index().shape == (2, 3)
    assert Units(run).of_column(name) == Unit()
    legend = draw_diagnostics(run, ["energy"]).axes[0].get_legend()
    assert [text.get_text().strip() for text in legend.texts] == [f"{name} = 50", f"{name} = 80"]
