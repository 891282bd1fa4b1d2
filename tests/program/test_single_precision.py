"""Steps too small for single precision to hold, and output beyond its range."""

import shutil

import numpy as np
import pytest

from harness import ROOT, SPREAD, difference
from restarts import Job

# Each step changes u by at most a tenth of its last bit.
SLOW_DECAY = [
    "precision=single",
    "parameters.a=3e-3",
    "initial.u=300 + sin(x)",
    "stage.1.duration=4",
    "stage.1.dt=1e-3",
]


@pytest.fixture
def spread(work):
    work.deck.write_text(SPREAD)
    return work


@pytest.mark.parametrize(
    "changes",
    [[], ["boundary.y=insulated"], ["stage.1.method=spectral"], ["grid.points=[128,128]"]],
    ids=["periodic", "walls", "spectral", "wide"],
)
@pytest.mark.parametrize("factor", [1, 1j], ids=["real", "complex"])
@pytest.mark.long
def test_small_steps_add_up(spread, device, changes, factor):
    rate = f"equations.u=a*laplacian(u) + 1e-3*{'i' if factor == 1j else 1}"
    state = spread.run(*SLOW_DECAY, rate, *changes, device=device).state(1)
    exact = 300 + np.exp(-0.012) * np.sin(state["x"]) + 4e-3 * factor
    assert np.abs(state["u"] - exact).max() < 1e-4


def test_small_steps_of_a_condensate_on_a_stencil_add_up(work, device):
    slow = ["gpe={loss=2e-5}", "initial={psi=1, normalize=false}", "grid.points=[8,8]"]
    stage = "stage=[{method='stencil', duration=4, dt=1e-3}]"
    psi = work.run("precision=single", *slow, stage, device=device).state(1)["psi"]
    assert psi == pytest.approx(np.exp(-4e-5), abs=2e-7)


@pytest.mark.parametrize("method", ["stencil", "spectral"])
def test_the_compensated_step_is_of_fourth_order(spread, device, method):
    growth = ["equations.u=u*(1 - u)*cos(t)", "initial.u=0.1", "precision=single"]
    exact = 1 / (1 + 9 * np.exp(-np.sin(8)))
    stages = (f"stage=[{{method='{method}', duration=8, dt={dt}}}]" for dt in (0.8, 0.4))
    long, short = (spread.run(*growth, s, device=device).state(1)["u"][0, 0] for s in stages)
    assert 10 < abs((long - exact) / (short - exact)) < 40


def test_a_checkpoint_of_format_1_resumes_without_remainders(work):
    stored = ROOT / "tests/samples/single_precision_in_format_1"
    job = Job(work)
    shutil.copytree(stored, job.directory)
    work.deck = stored / "deck.toml"
    assert difference(job.finish().state(1)["u"], work.run().state(1)["u"]) < 1e-6
    assert "Resuming from" in (job.directory / "log.txt").read_text()


@pytest.mark.parametrize("scale", [1e45, 1e-50])
@pytest.mark.parametrize("ranks", [1, 2])
def test_a_field_beyond_the_range_of_single_output_is_written_in_double(
    spread, device, scale, ranks
):
    run = spread.run(
        f"parameters.a={scale} * (y > 4) * u",
        "equations.u=0",
        "output={precision='single', fields=['u', 'a'], views={cut={y=5.5}, all={sum='x'}}}",
        "initial.u=2 + sin(x)",
        device=device,
        ranks=ranks,
    )
    for frame in run.snapshots[0], run.view("cut")[0], run.view("all")[0]:
        assert (frame["u"].dtype, frame["a"].dtype) == (np.float32, np.float64)
        assert frame["a"].max() == pytest.approx(scale * float(frame["u"].max()), rel=1e-6, abs=0)
    assert 'Precision="8" Dimensions="1 12 16"' in (run.directory / "snapshots.xmf").read_text()
