"""Bad heat decks are refused before any work, and a runaway keeps what it wrote."""

import pytest

import plain_reader
from harness import errors, settings

RADIATING = "boundary.x={emissivity=0.5, ambient=300}"

BAD_DECKS = {
    "negative conductivity": (
        ["heat.conductivity=0.8 - y"],
        "heat.conductivity is negative at x = 0.03125, y = 0.875",
    ),
    "one of a list": (["heat.conductivity=[1, -1]"], "heat.conductivity.2 is negative"),
    "negative in the first state": (["heat.conductivity=T"], "is negative at x = 0.53125"),
    "negative in a later stage": (
        ["heat.capacity=a", "stage=[{duration=1}, {duration=1, set={a=-1}}]"],
        "heat.capacity is negative",
    ),
    "negative at a wall": (
        ["heat.conductivity=2 - T", "boundary.x_max={temperature=3}"],
        "at the temperature of x_max, is negative",
    ),
    "no capacity": (["heat.capacity=x < 0.5"], "heat.capacity is zero"),
    "capacity of time": (["heat.capacity=1 + t"], "may not depend on time"),
    "short list": (["heat.conductivity=[1]"], "one for each axis"),
    "source not finite": (["heat.source=log(T)"], "heat.source is not finite"),
    "state not finite": (["initial.T=log(x - 0.5)"], "initial.T is not finite"),
    "unstable": (
        ["stage.1={duration=1, dt=0.002, method='euler'}"],
        'stage.1.dt: "euler" is unstable at dt = 0.002; the limit on this grid is 0.00125',
    ),
    "unstable later": (
        ["stage=[{duration=1}, {duration=1, dt=0.002, method='euler'}]"],
        "stage.2.dt",
    ),
    "unstable in this state": (
        ["heat.conductivity=2 + T", "stage.1={duration=1, dt=0.001, method='euler'}"],
        "is unstable",
    ),
    "no ambient": (["boundary.x={convection=5}"], "boundary.x.convection: this needs 'ambient'"),
    "ambient alone": (["boundary.x={flux=1, ambient=5}"], "boundary.x.ambient"),
    "temperature and flux": (["boundary.x={temperature=1, flux=1}"], "takes no other key"),
    "temperature of T": (["boundary.x={temperature='T'}"], "may not depend on the fields"),
    "a bare number": (["boundary.x=20"], "{ temperature = 20 }"),
    "negative convection": (["boundary.y_max={convection='x - 0.5', ambient=0}"], "y = 0.958"),
    "emissivity of 80": (["boundary.x={emissivity=80, ambient=1}"], "not between 0 and 1"),
    "ambient below zero": (
        ["boundary.x={emissivity=1, ambient=-20}"],
        "ambient is below absolute zero",
    ),
    "T below zero": ([RADIATING], "boundary.x.emissivity: the face radiates, but T is below"),
    "one periodic end": (["boundary.y_max=periodic"], "boundary.y_max: one end"),
    "one end opened later": (
        ["boundary.x=periodic", "stage.1.boundary={x_min={flux=1}}"],
        "stage.1.boundary.x_min: one end",
    ),
    "periodic surface": (["boundary.surface=periodic"], "boundary.surface"),
    "a surface without a part": (
        ["boundary={x={flux=1}, surface={flux=1}}"],
        "boundary.surface: there is no heat.solid",
    ),
    "a surface of a part that fills the box": (
        ["heat.solid=x < 2", "boundary.surface={flux=1}"],
        "the part fills the box",
    ),
    "faces that the part does not touch": (
        ["heat.solid=0.2 < x < 0.8", "boundary.x={temperature=0}"],
        "does not touch the box at x_min, x_max",
    ),
    "faces that a later part does not touch": (
        [
            "heat.solid=x < a",
            "boundary.x_max={flux=1}",
            "stage=[{duration=1}, {duration=1, set={a=0.5}}]",
        ],
        "does not touch the box at x_max",
    ),
    "a condition on NaN": (["heat.source=if(log(T) < 0, 1, 0)"], "heat.source is not finite"),
    "a table of NaN": (
        ["parameters.a={table=[[0,1],[1,2]]}", "heat.conductivity=a(sqrt(x - 0.5))"],
        "heat.conductivity is not finite at x = 0.03125",
    ),
    "a part of NaN": (["heat.solid=sqrt(x - 0.5) < 0.5"], "heat.solid is not finite"),
    "empty solid": (["heat.solid=x > 2"], "heat.solid is empty"),
    "table out of order": (["parameters.a={table=[[2, 1], [1, 1]]}"], "parameters.a.table.2.1"),
    "latent heat alone": (["heat.latent_heat=1"], "needs 'melting_range'"),
    "range backwards": (["heat.melting_range=[2, 1]"], "is below the solidus"),
    "a ground state": (["stage=[{kind='ground_state'}]"], '"evolve" or "steady_state"'),
    "two equations": (["gpe.g=1"], "either [heat] or [gpe]"),
    "endless outputs": (["output.diagnostics_every=1e-20"], "more than 10^9"),
}


@pytest.mark.long
@pytest.mark.parametrize("case", BAD_DECKS)
def test_a_bad_deck_is_refused_by_run_and_check(heat, case):
    overrides, message = BAD_DECKS[case]
    for command, ranks in (("run", 1), ("run", 3), ("check", 1)):
        result = heat.call(
            command, "deck.toml", *settings(*overrides), "--device", "cpu", ranks=ranks
        )
        assert (result.returncode, len(errors(result))) == (2, 1), result.stderr
        assert message in result.stderr
        assert list(heat.path.iterdir()) == [heat.deck]


def test_only_the_part_must_make_sense(heat):
    run = heat.run(
        "heat={solid='x > 0.5', conductivity='x - 0.5', capacity='sqrt(x - 0.5)'}",
        "heat.source=log(x - 0.5)",
        "output.integrals={b='sqrt(x - 0.5)'}",
    )
    assert run.summary["status"] == "finished"


def test_celsius_may_radiate_below_its_zero(heat):
    assert heat.run(RADIATING, "heat.absolute_zero=-273.15").summary["status"] == "finished"


@pytest.mark.parametrize(
    ("deck", "message"),
    [
        (["heat.source=exp(5*T)"], "runaway"),
        (["heat.source=exp(5*T)", "stage.1.dt=0.01"], "runaway"),
        (["heat.source=exp(5*T)", "stage.1.method=euler"], "runaway"),
        (["heat={conductivity='2 + T', source='T^2 + 9'}", "stage.1.dt=0.01"], "runaway"),
        (["heat={conductivity='3 - T', source=5}"], "heat.conductivity is negative at"),
        (["boundary.x={convection='0.5 - t', ambient=0}"], "convection is negative at"),
        (["heat.conductivity=1 + t", "stage.1.method=euler", "stage.1.dt=1e-3"], "is unstable"),
    ],
)
@pytest.mark.long
def test_a_run_that_goes_wrong_exits_3_and_keeps_its_rows(heat, device, deck, message):
    options = settings("stage.1.duration=1", *deck)
    result = heat.call("deck.toml", *options, "--device", device, ranks=1 if device == "gpu" else 2)
    assert (result.returncode, len(errors(result))) == (3, 1), result.stderr
    assert message in result.stderr
    run = plain_reader.load(heat.path / "deck.out")
    assert (run.summary["status"], run.diagnostics["t"][0], len(run.snapshots)) == ("failed", 0, 1)


@pytest.mark.parametrize(
    ("deck", "count"),
    [
        (["heat.solid=x < 0.8", "boundary.x={temperature=0}"], 1),
        (["heat.solid=0.2 < x < 0.8", "boundary.y={temperature=0}"], 0),
        (["heat.solid=0.2 < x < 0.8", "boundary={x={flux=1}, surface={flux=1}}"], 0),
        (["heat.solid=x < 2", "boundary={x={flux=1}, surface={flux=1}}"], 0),
    ],
)
def test_one_face_that_reaches_nothing_among_others_is_legal(heat, deck, count):
    assert (heat.run(*deck).directory / "log.txt").read_text().count("warning") == count


def test_a_condition_may_be_nan_beyond_the_box(heat, device):
    def run(of_x):
        model = f"heat={{solid='{of_x} < 0.8', conductivity='if({of_x} < 0.5, 1, 2)'}}"
        faces = "boundary={x_min={temperature=1}, surface={convection=2, ambient=0}}"
        stages = "stage=[{duration=0.01, dt=0.001}, {kind='steady_state'}]"
        return heat.run(model, faces, stages, device=device, ranks=2).diagnostics["T_mean"]

    assert run("sqrt(x)") == pytest.approx(run("sqrt(abs(x))"), rel=1e-9)
