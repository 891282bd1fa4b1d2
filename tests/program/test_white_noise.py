"""white_noise() against exact statistics, across splits and restarts, and its refusals."""

import numpy as np
import pytest

from harness import Workspace, errors, final, settings
from restarts import Job, assert_identical

LINE = """\
[parameters]
a = 1

[grid]
points = [16384]
x = [0, 8192]

[equations]
u = "-u + white_noise()"

[[stage]]
order = 2
duration = 4
dt = 0.25
"""
WIDTH = 0.5  # of a cell
SCATTER = 4 * np.sqrt(2 / 16384)  # of a variance over the line

# Wide enough for fused stages, with noise in every place that it may take.
PLANE = [
    "grid={points=[128,130], x=[0,128], y=[0,130]}",
    "parameters.a=white_noise()",
    "equations.u=0.1*laplacian(u) + dx((2 + sin(v))*white_noise()) + dy(a)",
    "equations.v=u*a - v + 0.1*laplacian(white_noise())",
    "stage=[{duration=0.3, dt=0.05, order=2}]",
]


@pytest.fixture
def line(tmp_path):
    return Workspace(tmp_path, LINE)


@pytest.mark.parametrize(("dt", "precision"), [(0.25, "double"), (0.25, "single"), (4, "double")])
def test_ornstein_uhlenbeck_variance_is_right_even_if_dt_is_divided(line, device, dt, precision):
    run = line.run(f"stage.1.dt={dt}", f"precision={precision}", device=device)
    u = run.state(1)["u"].ravel()
    assert u.var() == pytest.approx(1 / (2 * WIDTH), rel=SCATTER + 0.02 * (dt > 1))
    assert np.mean(u**4) / u.var() ** 2 == pytest.approx(3, abs=0.2)
    assert abs(np.corrcoef(u[1:], u[:-1])[0, 1]) < SCATTER
    assert run.summary["stages"][0]["steps"] == (16 if dt < 1 else 8)


def test_multiplicative_noise_is_read_after_ito(line, device):
    """Stratonovich's reading would raise the mean by a factor of 1.28."""
    changes = ["equations.u=u/2 + u*white_noise()/2", "initial.u=1", "stage.1.dt=0.02"]
    u = line.run(*changes, "stage.1.duration=1", device=device).state(1)["u"]
    assert u.mean() == pytest.approx(np.exp(0.5), rel=0.025)
    assert np.log(u).var() == pytest.approx(0.25 / WIDTH, rel=0.06)


def test_a_flux_with_noise_and_a_gradient_damps_the_shortest_wave(line, device):
    changes = ["equations.u=dx(dx(u) + white_noise())", "stage.1.duration=2", "stage.1.dt=0.02"]
    u = line.run(*changes, device=device).state(1)["u"]
    assert u.var() == pytest.approx(1 / (2 * WIDTH), rel=0.12)


def test_each_occurrence_and_stage_draws_anew_but_a_parameter_is_one(line, device):
    rates = "equations={u='a', v='-a', w='white_noise() - white_noise()', c='(1 + i)*a'}"
    stages = "stage=[{duration=1, dt=0.5}, {duration=1, dt=0.5}]"
    run = line.run("parameters.a=white_noise()", rates, stages, device=device)
    last = run.state(2)
    assert np.array_equal(last["u"], -last["v"])
    assert np.array_equal(last["c"], (1 + 1j) * last["u"])
    assert last["u"].var() == pytest.approx(2 / WIDTH, rel=SCATTER)
    assert last["w"].var() == pytest.approx(4 / WIDTH, rel=SCATTER)


@pytest.mark.parametrize("order", [2, 4])
def test_noise_under_a_derivative_balances_diffusion(line, device, order):
    changes = ["equations.u=laplacian(u) + dx(white_noise())", f"stage.1.order={order}"]
    u = line.run(*changes, "stage.1.duration=2", "stage.1.dt=0.02", device=device).state(1)["u"]
    power = np.abs(np.fft.rfft(u.ravel())[1:]) ** 2 / u.size
    for band in np.split(power, 8)[1:]:  # the longest waves have not yet settled
        assert band.mean() == pytest.approx(1 / (2 * WIDTH), rel=0.12)
    assert abs(u.mean()) < 1e-14


@pytest.mark.parametrize("order", [2, 6])
def test_no_noise_crosses_a_wall(line, device, order):
    rate = "dx(sqrt(x)*(2 + tanh(u))*white_noise()) + dy(dx(white_noise()) + cos(dy(u))*a)"
    changes = ["grid={points=[9,8], x=[0,9], y=[0,8]}", "boundary={x='insulated', y='insulated'}"]
    changes += ["parameters.a=white_noise()", f"equations.u={rate} + laplacian(a)"]
    row = final(line.run(*changes, f"stage.1.order={order}", device=device))
    assert abs(row["u_mean"]) < 1e-14 * row["u_max"]


def test_noise_and_means_combine(line, device):
    rate = "equations.u=(1 + mean(u^2))*(a - mean(a))"
    changes = ["parameters.a=white_noise()", rate, "stage.1.duration=0.25"]
    u = line.run(*changes, device=device).state(1)["u"]
    assert abs(u.mean()) < 1e-14
    assert u.var() == pytest.approx(0.25 / WIDTH, rel=SCATTER)


@pytest.mark.parametrize("precision", ["double", "single"])
def test_noise_is_the_same_on_any_split_and_after_a_restart(line, device, precision):
    changes = [*PLANE, f"precision={precision}"]
    unbroken = line.run(*changes, device=device)
    job = Job(line, *changes, device=device)
    job.stop_after(2)
    assert_identical(job.finish(), unbroken)
    # A mean, which rounds to nothing here, keeps the stages from being fused.
    apart = "equations.v=u*a - v + 0.1*laplacian(white_noise()) + 0.5^1000*mean(u)"
    for other in [
        line.run(*changes, ranks=3, device=device),
        line.run(*changes, apart, device=device),
    ]:
        for name in "uv":
            assert np.array_equal(other.state(1)[name], unbroken.state(1)[name])


REFUSED = {
    "a square": ("equations.u=white_noise()^2", "equations.u: white_noise() has no value"),
    "a function": ("equations.u=dx(tanh(u + white_noise()))", "equations.u: white_noise() has no"),
    "a condition": ("equations.u=if(white_noise() > 0, 1, 0)", "equations.u: white_noise() has no"),
    "no dt": ("stage=[{duration=1}]", "stage.1: give dt"),
    "the start": ("initial.u=white_noise()", "initial.u: white_noise() may stand only in a rate"),
    "apply": ("stage.1.apply.u=white_noise()", "apply.u: white_noise() may stand only in a rate"),
    "an output": ("output.maxima.b=white_noise()", "maxima.b: white_noise() may stand only"),
}


@pytest.mark.parametrize(("change", "message"), REFUSED.values(), ids=REFUSED)
def test_misplaced_noise_is_refused(line, change, message):
    result = line.call("check", line.deck, *settings(change))
    assert result.returncode == 2
    assert message in errors(result)[0]
