"""integral(), mean() and cell_volume against exact solutions, and where they are refused."""

import numpy as np
import pytest

from harness import CLOUD, PLATE, SPREAD, Workspace, errors, final, settings
from restarts import Job, assert_close, assert_identical

AREA = 4 * np.pi**2  # of SPREAD's box

# The centre of mass oscillates at the frequency sqrt(1 + 3) = 2.
FEEDBACK = [
    "grid={points=[64], x=[-8,8]}",
    "parameters.r2=0",
    "gpe={potential='x^2/2 + 3*x*integral(x*abs(psi)^2)', g=1}",
    "initial.psi=exp(-(x - 1)^2/2)",
    "output.integrals={centre='x*density'}",
    "stage.1.duration=1",
]
# The mean follows m' = -m^2 / 2, whatever the conduction does.
HEATED = ["heat.source=-mean(T)^2/2", "initial.T=2 + cos(pi*x)", "stage.1.duration=1"]


@pytest.fixture
def spread(tmp_path):
    return Workspace(tmp_path, SPREAD.replace("a = 1", "a = 1\nb = 1"))


def test_a_mean_in_a_rate_keeps_the_fourth_order(spread, device):
    changes = ["equations.u=-u*mean(u)", "initial.u=1 + sin(x)", "stage.1.duration=1"]
    rows = [final(spread.run(*changes, f"stage.1.dt={dt}", device=device)) for dt in (0.05, 0.025)]
    coarse, fine = (abs(row["u_mean"] - 0.5) for row in rows)
    assert np.log2(coarse / fine) == pytest.approx(4, abs=0.2)


def test_integrands_may_be_complex_or_hold_derivatives_and_means(spread, device):
    rates = "equations={u='0', v='integral(i*dx(u*mean(u))^2)', w='diffuse(mean(u), u)'}"
    changes = [rates, "initial.u=2 + sin(x)", "stage.1.order=6", "boundary.y=insulated"]
    state = spread.run(*changes, device=device).state(1)
    assert state["v"] == pytest.approx(0.1j * 2 * AREA, rel=1e-4)
    assert state["w"] == pytest.approx(-0.2 * (state["u"] - 2), abs=1e-4)


@pytest.mark.parametrize("rate", ["-500*mean(u)", "-12*integral(u)", "40*mean(u^2)*laplacian(u)"])
def test_the_stability_limit_allows_for_means(spread, rate):
    changes = [f"equations.u={rate}", "initial.u=1 + sin(x)", "checks=false"]
    assert final(spread.run(*changes))["u_max"] < 2


@pytest.mark.parametrize("method", ["stencil", "spectral"])
def test_means_in_apply_and_outputs(spread, device, method):
    run = spread.run(
        f"stage=[{{duration=0, method='{method}', apply={{u='u/mean(u)'}}}}]",
        "initial.u=2 + 2*sin(x)",
        "parameters.a=u - mean(u)",
        "parameters.b=dx(u*mean(dx(u)^2))",
        "output.maxima={variance='mean(a^2)', volume='integral(1)/cell_volume'}",
        "output.probes={slope={at=[0, 1], of='b'}, sum={at=[1, 1], of='integral(u)'}}",
        "output.fields=['u', 'a']",
        "output.snapshot_every=1",
        device=device,
    )
    row = final(run)
    assert [row["variance"], row["volume"], row["sum"]] == pytest.approx([0.5, 16 * 12, AREA])
    assert row["slope"] == pytest.approx(0.5, rel=5e-3)
    assert run.snapshots[-1]["a"] == pytest.approx(run.snapshots[-1]["u"] - 1)


def test_a_deck_may_hide_the_new_names(tmp_path):
    names = "cell_volume = 3\nintegral = 2\nmean = { table = [[0, 0], [1, 10]] }"
    work = Workspace(tmp_path, SPREAD.replace("a = 1", names))
    run = work.run("equations={white_noise='cell_volume*integral*mean(0.5)'}", "initial={}")
    assert final(run)["white_noise_mean"] == pytest.approx(3)


@pytest.mark.parametrize(("method", "order"), [("split_step", 2), ("split_step4", 4)])
def test_a_potential_with_an_integral_keeps_the_split_steps_order(work, device, method, order):
    def error(dt):
        run = work.run(*FEEDBACK, f"stage.1.method={method}", f"stage.1.dt={dt}", device=device)
        return abs(final(run)["centre"] - np.cos(2))

    assert np.log2(error(1 / 32) / error(1 / 64)) == pytest.approx(order, abs=0.2)


def test_a_stencil_takes_the_momentum_in_a_potential(work, device):
    """The centre follows X'' = -X - 2 X', which is critically damped."""
    potential = "gpe.potential=x^2/2 + 2*x*integral(im(conj(psi)*dx(psi)))"
    run = work.run(*FEEDBACK, potential, "stage.1.method=stencil", "stage.1.order=6", device=device)
    assert final(run)["centre"] == pytest.approx(2 / np.e, rel=1e-3)


@pytest.mark.parametrize(("method", "order"), [("euler", 1), ("rkl2", 2), ("implicit", 2)])
def test_a_source_with_a_mean_keeps_the_order_of_heats_steps(heat, device, method, order):
    def error(dt):
        changes = [f"stage.1.method={method}", f"stage.1.dt={dt}", "heat.conductivity=0.01"]
        return abs(final(heat.run(*HEATED, *changes, device=device))["T_mean"] - 1)

    assert np.log2(error(0.04) / error(0.02)) == pytest.approx(order, abs=0.2)


@pytest.mark.parametrize("method", ["euler", "rkl2", "implicit"])
def test_a_stiff_thermostat_is_stable(heat, method):
    changes = ["heat={conductivity=0.01, source='2000*(5 - mean(T))'}", f"stage.1.method={method}"]
    assert final(heat.run(*changes))["T_mean"] == pytest.approx(5, rel=1e-4)


def test_heat_integrates_over_the_whole_body_of_its_part(heat, device):
    run = heat.run(
        "grid={x={faces=[0, 1], cells=[16], growth=[1.05]}, y={faces=[-1, 1], cells=[12]}}",
        "grid.geometry=cylindrical",
        "parameters.a=exp(-((x - 0.3)^2 + y^2)/0.03^2)",
        "heat={conductivity=1, solid='x^2 + y^2 < 0.64', source='7*a/integral(a)'}",
        "boundary.surface={temperature=0}",
        "stage=[{kind='steady_state'}]",
        "output.maxima={volume='integral(1)', middle='mean(T)', total='integral(T)'}",
        "output.integrals={column='T'}",
        device=device,
    )
    row = final(run)
    assert row["volume"] == pytest.approx(4 / 3 * np.pi * 0.8**3, rel=1e-4)
    assert [row["middle"], row["total"]] == pytest.approx([row["T_mean"], row["column"]])
    assert row["source_power"] == pytest.approx(7)


MIXED = ["gpe.potential=r2/2 + x*integral(x*density)", "stage.1.method=split_step4"]
CASES = {
    "equations": (SPREAD, ["equations.u=laplacian(u) - u*mean(dx(u)^2) + mean(u^2)"]),
    "condensate": (CLOUD, [*MIXED, "initial.psi=exp(-r2/2 + x)"]),
    "heat": (PLATE, [*HEATED, "stage.1.duration=0.05"]),
}


@pytest.mark.parametrize(("deck", "changes"), CASES.values(), ids=CASES)
def test_means_agree_on_any_split_and_after_a_restart(tmp_path, device, deck, changes):
    work = Workspace(tmp_path, deck)
    unbroken = work.run(*changes, device=device)
    job = Job(work, *changes, device=device)
    job.stop_after(3)
    assert_identical(job.finish(), unbroken)
    assert_close(work.run(*changes, ranks=3, device=device), unbroken, 1e-10)


OF_DENSITY = "gpe.potential=r2*mean(density)"
REFUSED = {
    "the start": (SPREAD, ["initial.u=mean(x)"], "initial.u: integral() and mean() may stand only"),
    "a conductivity": (PLATE, ["heat.conductivity=mean(T)"], "heat.conductivity: integral() and"),
    "a slope in a source": (
        PLATE,
        ["heat.source=mean(dx(T))"],
        "heat.source: a source may hold no",
    ),
    "a steady state": (PLATE, [HEATED[0], "stage=[{kind='steady_state'}]"], "Evolve for a long"),
    "a ground state": (CLOUD, [OF_DENSITY, "stage=[{kind='ground_state'}]"], "a ground state"),
    "a bare density": (CLOUD, [f"{OF_DENSITY} + density"], "may not depend on the fields"),
    "psi in a split step": (CLOUD, ["gpe.potential=re(mean(psi))"], 'method = "stencil"'),
    "loss in a split step": (CLOUD, [OF_DENSITY, "gpe.loss=1"], 'method = "stencil"'),
    "fourier in a rate": (SPREAD, ["equations.u=fourier(-k2, u)"], 'method = "spectral"'),
    "fourier in apply": (SPREAD, ["stage.1.apply.u=inverse_laplacian(u)"], "apply.u: fourier()"),
    "fourier of heat": (PLATE, ["output.maxima.b=mean(fourier(k2, T))"], "maxima.b: fourier()"),
}


@pytest.mark.parametrize(("deck", "changes", "message"), REFUSED.values(), ids=REFUSED)
def test_what_a_method_cannot_take_is_refused(tmp_path, deck, changes, message):
    work = Workspace(tmp_path, deck)
    result = work.call("check", work.deck, *settings(*changes))
    assert result.returncode == 2
    assert message in errors(result)[0]
