"""What `check` says of [equations], the decks that are refused, and runs that blow up."""

import re

import numpy as np
import pytest

import plain_reader
from harness import SPREAD, Workspace, errors, settings

NESTED = "dx(" * 8 + "u" + ")" * 8
SPECTRAL = "stage.1.method=spectral"

BAD_DECKS = {
    "a field called x": (["equations.x=1"], "equations.x: the name 'x' is reserved"),
    "a field called i": (["equations.i=1"], "equations.i: the name 'i' is reserved"),
    "a field called time": (["equations.time=1"], "equations.time: the name 'time' is reserved"),
    "a parameter's name": (["equations.a=1"], "parameters.a: the name 'a' is reserved for a field"),
    "no field": (["equations={}", "initial={}"], "equations: expected a field and its rate"),
    "65 fields": ([f"equations.v{n}=0" for n in range(64)], "at most 64 fields"),
    "dz in 2D": (["equations.u=dz(u)"], "equations.u: a 2D grid has no axis z"),
    "dz in an output": (["output.maxima={b='dz(u)'}"], "output.maxima.b: a 2D grid has no axis z"),
    "nested too deep": ([f"equations.u=dy({NESTED})"], "equations.u: derivatives nest more than 8"),
    "nested through a name": (
        [f"parameters.a={NESTED}", "equations.u=dy(a)"],
        "equations.u: derivatives nest more than 8",
    ),
    "diffuse alone": (["equations.u=diffuse(u)"], "equations.u: 'diffuse' takes 2 arguments"),
    "rate not finite": (["equations.u=dx(log(u))"], "equations.u is not finite at x = 3.3"),
    "spectral with walls": (
        [SPECTRAL, "boundary.y={u={gradient=1}}"],
        "takes only walls that are insulated or hold 0",
    ),
    "spectral with an earlier stage's walls": (
        [
            "stage=[{duration=0, dt=1, boundary={x={u={value=1}}}},"
            "{duration=1, dt=1, method='spectral'}]"
        ],
        'stage.2 is "spectral"',
    ),
    "order 3": (["stage.1.order=3"], "stage.1.order: must be 2, 4 or 6"),
    "a steady state": (["stage=[{kind='steady_state'}]"], 'stage.1.kind: expected "evolve"'),
    "rate not finite through an operator": (
        ["equations.u=laplacian(u)/u", "initial.u=0"],
        "equations.u is not finite at x = ",
    ),
    "spectral rate not finite through an operator": (
        [SPECTRAL, "equations.u=log(dx(u))"],
        "equations.u is not finite at x = 1.7",
    ),
    "operator at the start": (
        ["initial.u=dx(abs(x))"],
        "initial.u: a derivative of a field",
    ),
    "one periodic end": (["boundary.x_min=insulated"], "boundary.x_min: one end"),
    "a face without its field": (["boundary.x={value=1}"], "{ u = { value = 1 } }"),
    "value and gradient": (["boundary.x={u={value=1, gradient=1}}"], "boundary.x.u: two"),
    "a value of the fields": (["boundary.x={u={value='u'}}"], "may not depend on the fields"),
    "value not finite": (["boundary.x={u={value='1/x'}}"], "boundary.x.u.value is not finite"),
    "two equations": (["heat.conductivity=1"], "either [equations] or [heat]"),
}


@pytest.fixture
def system(tmp_path):
    return Workspace(tmp_path, SPREAD)


@pytest.mark.parametrize(
    ("command", "ranks"),
    [
        ("run", 1),
        pytest.param("check", 1, marks=pytest.mark.long),
        pytest.param("run", 3, marks=pytest.mark.long),
    ],
)
@pytest.mark.parametrize("case", BAD_DECKS)
def test_a_bad_deck_is_refused_by_run_and_check(system, case, command, ranks):
    overrides, message = BAD_DECKS[case]
    result = system.call(
        command, "deck.toml", *settings(*overrides), "--device", "cpu", ranks=ranks
    )
    assert (result.returncode, len(errors(result))) == (2, 1), result.stderr
    assert message in result.stderr
    assert list(system.path.iterdir()) == [system.deck]


def test_the_limits_themselves_are_allowed(system):
    chain = [f"equations.v{n}=u - {n}*v{n}" for n in range(63)]
    state = system.run("stage.1={duration=1e-4, dt=1e-5}", f"equations.u={NESTED}", *chain).state(1)
    h = 2 * np.pi / 16
    growth = ((8 * np.sin(h) - np.sin(2 * h)) / (6 * h)) ** 8
    gain = (np.exp(growth * 1e-4) - np.exp(-62e-4)) / (growth + 62)
    assert state["v62"][0] == pytest.approx(gain * np.sin(state["x"]), rel=1e-9)


def test_check_prints_the_linear_part_of_each_rate(system):
    rates = [
        "equations.u=laplacian(u^3 - u - a*laplacian(u))",
        "equations.v=2*v + u - dx(u*v)",
        "equations.w=t*laplacian(w)",
    ]
    result = system.call("check", "deck.toml", *settings(SPECTRAL, *rates))
    pattern = r"^  (\w): linear part, taken exactly: (.*); rest, to fourth order: (.*)"
    split = {name: parts for name, *parts in re.findall(pattern, result.stdout, flags=re.M)}
    assert split["u"] == ["-laplacian(u) - laplacian(laplacian(u))", "laplacian(f(u))"]
    assert split["v"][0] == "2*v"
    assert "dx(" in split["v"][1]
    assert split["w"][0] == "none"


# A rate, its order, and the step at which its fastest mode leaves the stable region of RK4.
H = 2 * np.pi / 16
STIFF = {
    "diffusion": ("laplacian(u)", 2, 2.785 * H**2 / 8),
    "diffusion of order 6": ("laplacian(u)", 6, 2.785 * H**2 / (2 * 272 / 45)),
    "varying diffusion": ("diffuse(3 + cos(x)/20, u)", 2, 2.785 * H**2 / (8 * 3.05)),
    "biharmonic": ("-laplacian(laplacian(u))", 4, 2.785 * H**4 / (32 / 3) ** 2),
    "advection": ("dx(u) - 2*dy(u)", 2, 8**0.5 * H / 3),
    "dispersion": ("i*laplacian(u)", 4, 8**0.5 * H**2 / (32 / 3)),
    "wave": ("v", 2, 8**0.5 * H / 8**0.5),
}


@pytest.mark.parametrize("case", STIFF)
def test_a_step_is_divided_just_beyond_the_true_limit(system, case):
    rate, order, limit = STIFF[case]
    deck = [f"equations.u={rate}", "grid.points=[16,16]", "initial.u=noise()"]
    deck += ["equations.v=laplacian(u)"] if rate == "v" else []

    def steps(*sizes):
        stages = (f"{{duration={60 * dt}, dt={dt}, order={order}}}" for dt in sizes)
        return f"stage=[{', '.join(stages)}]"

    run = system.run(*deck, "checks=false", steps(0.97 * limit, 1.03 * limit))
    assert [stage["steps"] for stage in run.summary["stages"]] == [60, 120]
    assert np.abs(run.state(2)["u"]).max() < 10


def test_a_limit_that_the_state_sets_is_found_at_the_stages_start(system):
    run = system.run(
        "equations.u=diffuse(u^2, u)", "initial.u=10", "stage.1={duration=0.01, dt=0.01, order=2}"
    )
    limit = 2.785 / (400 * (16**2 + 12**2) / (2 * np.pi) ** 2)
    assert 0.01 / limit < run.summary["stages"][0]["steps"] < 0.012 / limit


@pytest.mark.parametrize(("method", "ranks"), [("stencil", 1), ("stencil", 3), ("spectral", 2)])
def test_a_blow_up_exits_3_with_the_time_and_the_field(system, method, ranks):
    """v = 1/(1 - t) where it starts from 1. Under a stencil, that is on one rank alone."""
    start = "v='x < 1 and y < 1'" if method == "stencil" else "v=1"
    deck = ["equations.v=v^2", f"initial={{u='sin(x)', {start}}}", "checks.spectral_tail=false"]
    deck += [f"stage.1={{duration=2, dt=0.01, method='{method}'}}"]
    result = system.call("deck.toml", *settings(*deck), "--device", "cpu", ranks=ranks)
    assert (result.returncode, len(errors(result))) == (3, 1), result.stderr
    field, time = re.search(r"(\w+) is no longer finite at t = ([\d.]*\d)", result.stderr).groups()
    assert (field, float(time)) == ("v", pytest.approx(1.03, abs=0.03))
    run = plain_reader.load(system.path / "deck.out")
    assert run.summary["status"] == "failed"
    assert run.diagnostics["v_max"][25] == pytest.approx(2)
