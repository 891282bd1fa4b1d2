"""Grids of more than 2^31 points on one GPU, against exact solutions.

Each case fills a large card, so they must run one at a time.
"""

import numpy as np
import pytest

import plain_reader
from harness import SPREAD, Workspace, final, settings

pytestmark = [pytest.mark.large, pytest.mark.parametrize("device", ["gpu"], indirect=True)]


def run_large(work, points, *changes):
    assert np.prod(points, dtype=float) > 2**31
    box = ", ".join(f"{axis}=[0, {n}]" for axis, n in zip("xyz", points, strict=False))
    changes = [f"grid={{points={points}, {box}}}", *changes, "output.states=false"]
    result = work.call(work.deck, "--device", "gpu", *settings(*changes))
    if "does not fit in memory" in result.stderr:
        pytest.skip("this GPU is too small")
    assert result.returncode == 0, result.stderr
    return plain_reader.load(work.path / "deck.out")


def test_heat_decays_as_its_scheme_says(heat, device):
    mode = "cos(101*pi*x/1300) * cos(77*pi*y/1300) * cos(203*pi*z/1320)"
    rate = sum(4 * np.sin(np.pi * turns / 2) ** 2 for turns in (101 / 1300, 77 / 1300, 203 / 1320))
    exact = f"(1 - 0.1*{rate})^(t/0.1) * a"
    stage = "stage=[{method='euler', duration=1.2, dt=0.1}]"
    output = f"output={{maxima={{error='abs(T - {exact})'}}, diagnostics_every=2, stride=50}}"
    run = run_large(heat, [1300, 1300, 1320], f"parameters.a={mode}", "initial.T=a", stage, output)
    assert final(run)["error"] < 1e-12
    last = run.snapshots[-1]
    along_z = last["T"][:, 0, 0] / last["T"][0, 0, 0] * np.cos(203 * np.pi * 0.5 / 1320)
    assert along_z == pytest.approx(np.cos(203 * np.pi * last["z"] / 1320), abs=1e-12)


@pytest.mark.parametrize("points", [[1280, 1280, 1350], [1280, 1280, 1351]], ids=["fused", "cuFFT"])
def test_a_plane_wave_turns_at_its_frequency(work, device, points):
    k = 2 * np.pi * np.array([3, -2, 5]) / points
    wave = f"exp(i*({k[0]}*x + {k[1]}*y + {k[2]}*z - t*({k @ k / 2} + 0.5)))"
    changes = ["precision=single", "gpe={g=0.5}", f"parameters.r2={wave}"]
    changes += ["initial={psi='r2', normalize=false}", "stage=[{duration=0.8, dt=0.2}]"]
    output = "output={maxima={error='abs(psi - r2)'}, diagnostics_every=1, fields=[]}"
    last = final(run_large(work, points, *changes, output))
    assert last["error"] < 2e-5
    assert last["norm"] == pytest.approx(np.prod(points, dtype=float), rel=1e-5)


@pytest.mark.parametrize("points", [[47000, 47000], [1300, 1300, 1320]], ids=["plane", "box"])
def test_a_decks_own_equation_and_its_derivatives_are_right(tmp_path, device, points):
    k = 2 * np.pi / 20
    phase = f"{k}*mod(x + y{' + z' * (len(points) - 2)}, 20)"
    decay = f"exp(-{len(points) * k**2}*t)"
    changes = [
        "precision=single",
        f"initial.u=sin({phase})",
        "stage=[{duration=0.2, dt=0.1, order=2}]",
    ]
    errors = f"u='abs(u - {decay}*sin({phase}))'"
    errors += f", slope='abs(dx(u) + dy(u) - 2*sin({k})*{decay}*cos({phase}))'"
    output = f"output={{maxima={{{errors}}}, diagnostics_every=1, fields=[]}}"
    last = final(run_large(Workspace(tmp_path, SPREAD), points, *changes, output))
    assert max(last["u"], last["slope"]) < 1e-3
