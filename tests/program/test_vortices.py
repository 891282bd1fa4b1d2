"""vortices.csv, and the columns that count them."""

from collections import Counter

import numpy as np
import pytest

from harness import SPREAD, Workspace, errors, final, settings
from restarts import Job

AT_ONCE = "stage.1.duration=0"
CUBE = "grid={points=[30,32,27], x=[-6,6], y=[-6,6], z=[-6,6]}"


def vortices(run):
    return np.genfromtxt(run.directory / "vortices.csv", delimiter=",", names=True, ndmin=1)


def test_vortices_have_their_place_charge_and_component(work, device):
    pair = "psi1='(x - 1.3 + i*(y - 0.4)) * (x + 2 - i*(y + 1.1)) * exp(-r2/9)'"
    single = "psi2='0.01 * (x - 0.1 - i*(y - 2)) * exp(-r2/9)'"
    changes = ["gpe.components=2", f"initial={{{pair}, {single}}}", "output.vortices=true", AT_ONCE]
    run = work.run(
        *changes, "boundary={x='wall', y='wall'}", "gpe.rotation=0", device=device, ranks=3
    )
    expected = [(0, 1, -2, -1.1, 0, -1), (0, 1, 1.3, 0.4, 0, 1), (0, 2, 0.1, 2, 0, -1)]
    assert vortices(run).dtype.names == ("t", "component", "x", "y", "z", "charge")
    assert np.array(vortices(run).tolist()) == pytest.approx(np.array(expected), abs=0.03)
    assert final(run)["vortex_count"] == 3


@pytest.mark.parametrize(
    ("changes", "count"),
    [
        (["initial.psi=(x + i*y) * exp(-r2)", "grid={points=[31,33], x=[-6,6], y=[-6,6]}"], 1),
        (["initial.psi=(x + i*y) * exp(-r2/2)", "grid.points=[1280,1280]"], 1),
        (["initial.psi=(x + i*y)^2 * exp(-r2/2)", "grid.points=[250,200]"], 2),
        (["initial.psi=exp(-r2) + 3e-3*(noise() + i*noise())"], 0),
        (["initial.psi=exp(i) * (x - y/3) * exp(-r2)"], 0),
        (
            [
                "initial.psi=(x^2 - 1 + i*y) * exp(-r2)",
                "output.vortices={where='0 < x < 2 and y^2 < 1'}",
            ],
            1,
        ),
    ],
    ids=["on a point", "fine grid", "double", "faint noise", "nodal line", "where"],
)
def test_only_true_vortices_count(work, changes, count):
    run = work.run("output={vortices=true, fields=[], states=false}", AT_ONCE, *changes)
    assert final(run)["vortex_count"] == count


@pytest.mark.parametrize("method", ["split_step", "stencil"])
def test_where_may_use_derivatives(work, device, method):
    pair = "initial={psi='(x^2 - 1 + i*y) * exp(-r2/2)', normalize=false}"
    changes = [pair, AT_ONCE, f"stage.1.method={method}", "output.maxima={a='re(dy(psi))'}"]
    where = "output.vortices={where='re(dx(psi)) < -0.5 and im(dy(psi)) > 0.3'}"
    (found,) = vortices(work.run(*changes, where, device=device, ranks=3))
    assert (found["x"], found["y"], found["charge"]) == pytest.approx((-1, 0, -1), abs=0.06)


@pytest.mark.parametrize("phase", [0, 1, 2])
def test_the_slope_of_the_density_vanishes_in_a_core_whatever_the_phase(work, phase):
    single = f"initial={{psi='exp({phase}*i - r2/4) * (x + i*y)', normalize=false}}"
    where = "output.vortices={where='r2 < 1 and density > 0.01 and abs(dx(density)) < 0.05'}"
    assert final(work.run(single, AT_ONCE, where))["vortex_count"] == 1


def test_a_tilted_ring_has_its_length(work, device):
    ring = "initial.psi=(r2 + z^2 - 9 + 6*i*(0.3*x + 0.5*y + 0.8*z)) * exp(-(r2 + z^2)/9)"
    run = work.run(CUBE, ring, AT_ONCE, "output.vortices={where='r2 + z^2 < 25'}", device=device)
    assert final(run)["vortex_length"] == pytest.approx(6 * np.pi, rel=0.02)


def test_lines_never_end_in_a_periodic_box_whatever_the_ranks(work, device):
    tangle = [CUBE, "initial.psi=noise(2) + i*noise(2)", AT_ONCE, "output.vortices={where=1}"]
    faces = vortices(work.run(*tangle, device=device, ranks=3))
    assert faces.tolist() == vortices(work.run(*tangle, device=device)).tolist()
    points = np.array([30, 32, 27])
    indices = (np.c_[faces["x"], faces["y"], faces["z"]] + 6) / 12 * points - 0.5
    balance = Counter()
    for index, charge in zip(indices, faces["charge"], strict=True):
        on_point = np.abs(index - np.round(index)) < 1e-9
        assert on_point.sum() == 1
        cell = np.floor(index + 1e-9).astype(int)
        balance[tuple(cell % points)] += charge
        balance[tuple((cell - on_point) % points)] -= charge
    assert len(balance) > 1000
    assert not any(balance.values())


def test_each_time_is_listed_once_and_a_last_solve_replaces_its_own(work):
    stages = "stage=[{duration=0.02, dt=0.01}, {duration=0.02, dt=0.01}, {kind='ground_state'}]"
    changes = ["gpe.rotation=0", "output={vortices=true, fields=[], snapshot_every=0.01}", stages]
    run = work.run("initial.psi=(x - 0.5 + i*y) * exp(-r2/2)", *changes)
    assert vortices(run)["t"] == pytest.approx([0, 0.01, 0.02, 0.03])
    assert run.summary["vortices"]["frames"] == 5


def test_a_solve_that_has_become_the_last_stage_lists_its_vortices(work):
    solve = "{kind='ground_state', tolerance=1e-2}"
    job = Job(
        work, "initial.psi=(x + i*y) * exp(-r2/2)", "output.vortices=true", f"stage=[{solve}]"
    )
    unbroken = work.run(*job.assignments)
    steps = unbroken.summary["stages"][0]["steps"]
    job.stop_after(steps, changes=[f"stage=[{solve}, {{duration=1, dt=0.1}}]"])
    assert vortices(job.finish()).tolist() == vortices(unbroken).tolist() != []


def test_heat_has_no_vortices(heat):
    result = heat.call(heat.deck, *settings("output.vortices=true"))
    assert result.returncode == 2
    assert "output.vortices: no field is complex" in errors(result)[0]


# Only the start makes A and B complex. Their zeros lie at multiples of pi from these offsets.
OWN_FIELDS = [
    "grid.points=[33,27]",
    "equations={n='laplacian(n)', A='-A', m=0, B='laplacian(B)'}",
    "initial={n='cos(x - 1)', A='sin(x - 1) + i*sin(y - 2)', B='sin(x - 2) - i*sin(y - 0.1)'}",
    "stage.1.duration=0.02",
]


@pytest.mark.parametrize(("method", "ranks"), [("stencil", 3), ("spectral", 1), ("spectral", 3)])
def test_every_complex_field_of_equations_has_vortices(tmp_path, device, method, ranks):
    work = Workspace(tmp_path, SPREAD)
    changes = [*OWN_FIELDS, f"stage.1.method={method}", "output.vortices=true"]
    run = work.run(*changes, device=device, ranks=ranks)
    expected = [
        (0.02, component, x + i * np.pi, y + j * np.pi, 0, sign * (-1) ** (i + j))
        for component, x, y, sign in [(2, 1, 2, 1), (4, 2, 0.1, -1)]
        for j in (0, 1)
        for i in (0, 1)
    ]
    found = np.array(vortices(run).tolist())[8:]
    in_order = found[np.lexsort([found[:, 2].round(), found[:, 3].round(), found[:, 1]])]
    assert in_order == pytest.approx(np.array(expected), abs=2e-3)
    assert final(run)["vortex_count"] == 8


@pytest.mark.parametrize(
    ("method", "where"), [("spectral", "n < -0.9"), ("stencil", "dx(dx(n)) > 0.9 and abs(A) > 0")]
)
def test_a_search_may_name_its_field_and_read_a_real_one(tmp_path, device, method, where):
    search = f"output.vortices={{fields='A', where='{where}'}}"
    changes = [*OWN_FIELDS, f"stage.1.method={method}", AT_ONCE, search]
    found = vortices(Workspace(tmp_path, SPREAD).run(*changes, device=device, ranks=3))
    assert found["component"].tolist() == [2, 2]
    assert found["x"] == pytest.approx(1 + np.pi, abs=2e-3)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        (["output.vortices=true"], "no field is complex"),
        ([*OWN_FIELDS, "output.vortices.fields=['A', 'n']"], "n is real"),
        ([*OWN_FIELDS, "output.vortices.fields=psi"], "that evolve (n, A, m, B)"),
        ([*OWN_FIELDS, "output.vortices.fields=[]"], "expected a field"),
    ],
)
def test_only_a_complex_field_can_be_searched(tmp_path, changes, cause):
    work = Workspace(tmp_path, SPREAD)
    result = work.call("check", work.deck, *settings(*changes))
    assert result.returncode == 2
    assert cause in errors(result)[0]
