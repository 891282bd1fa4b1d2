"""What holds for any heat problem, on seeded random ones."""

import random

import numpy as np
import pytest

from harness import difference, final

CONDUCTIVITIES = ["2", "if(uniform() < 0.5, 1, 0.01)", "0.1 + uniform()", "1 + sin(3*T + x)/2"]
FACES = [
    "'insulated'",
    "{temperature='1 + x/2'}",
    "{flux='1 - x'}",
    "{convection=3, ambient=0.5}",
    "{flux=1, convection='1 + T^2', emissivity=0.9, ambient=2}",
]


def random_body(draw):
    """Awkward counts, perhaps a seam, perhaps a hole; and the axes that are not periodic."""
    axes = "xyz"[: draw.choice([1, 2, 2, 3, 3])]
    points = [draw.choice([1, 2, 3, 5, 13, 17, 29, 67]) for _ in axes]
    points[draw.randrange(len(axes))] = draw.choice([19, 37])
    extents = ", ".join(
        f"{axis}=[0,{count / draw.uniform(8, 16)}]"
        for axis, count in zip(axes, points, strict=True)
    )
    deck = [f"grid={{points={points}, {extents}}}", f"seed={draw.randrange(100)}"]
    deck += ["initial.T=1 + uniform()", f"heat.conductivity={draw.choice(CONDUCTIVITIES)}"]
    if draw.random() < 0.4:
        deck.append("heat.solid=" + " + ".join(f"({axis} - 0.4)^2" for axis in axes) + " > 0.15")
        deck.append("checks.sampling=false")  # a hole may leave slivers on an axis of few cells
    walls = [axis for axis in axes if draw.random() < 0.7]
    return deck + [f"boundary.{axis}=periodic" for axis in axes if axis not in walls], walls


def random_faces(draw, deck, walls):
    names = [f"{axis}_{end}" for axis in walls for end in ("min", "max")]
    names += ["surface"] * any("solid" in line for line in deck)
    return [f"boundary.{name}={draw.choice(FACES)}" for name in names]


@pytest.mark.parametrize("seed", range(8))
def test_an_insulated_body_keeps_its_heat(heat, device, seed):
    draw = random.Random(seed)
    deck, _ = random_body(draw)
    run = heat.run(
        *deck,
        "parameters.a=1 + (x > 0.5)",
        "heat.capacity=a",
        f"stage.1={{duration=0.02, method='{draw.choice(['rkl2', 'euler'])}', tolerance=1e-3}}",
        "output.integrals={heat='a * T'}",
        device=device,
    )
    assert run.diagnostics["heat"] == pytest.approx(run.diagnostics["heat"][0], rel=1e-6)
    assert run.diagnostics["stored_heat"] == pytest.approx(0, abs=1e-13 * final(run)["heat"])
    assert final(run)["T_max"] < run.diagnostics["T_max"][0]


@pytest.mark.parametrize("seed", range(8))
def test_in_a_steady_state_flows_and_sources_cancel(heat, device, seed):
    draw = random.Random(100 + seed)
    deck, walls = random_body(draw)
    run = heat.run(
        *deck,
        *random_faces(draw, deck, walls),
        "parameters.a=3 + sin(5*x) - T",
        "heat.source=a",
        "stage=[{kind='steady_state', tolerance=1e-12}]",
        "output.integrals={source='a', gross='abs(a) + 1'}",
        device=device,
        ranks=draw.choice([1, 3]),
    )
    flows = sum(value for column, value in final(run).items() if column.startswith("flow_"))
    assert abs(flows + final(run)["source"]) < 1e-8 * final(run)["gross"]


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.long
def test_fixed_steps_do_not_depend_on_ranks_outputs_or_device(heat, device, seed):
    draw = random.Random(200 + seed)
    deck, walls = random_body(draw)
    deck += random_faces(draw, deck, walls)
    deck += ["heat.source=sin(x + 100*t)"] * (seed % 3 == 0)
    deck += ["output.fields=['T_peak']"] * (seed % 4 == 0)
    deck.append(
        ["stage.1={duration=0.003, dt=2e-4, method='euler'}", "stage.1={duration=0.02, dt=0.007}"][
            seed % 2
        ]
    )
    alone = heat.run(*deck, device=device).state(1)["T"]
    split = heat.run(
        *deck, "output.diagnostics_every=1", device=device, ranks=[2, 3, 4, 8][seed // 2]
    )
    assert np.array_equal(split.state(1)["T"], alone)
    assert difference(alone, heat.run(*deck).state(1)["T"]) < 1e-13
