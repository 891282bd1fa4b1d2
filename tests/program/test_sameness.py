"""How a run is carried out does not change its result."""

import numpy as np
import pytest

from harness import difference

OBSERVED = [
    "initial.psi=exp(-r2/4 + i*x) * (1 + 0.1*noise())",
    "output.integrals={width='r2*density'}",
    "output.maxima={top='im(psi)'}",
]
SPACE = ["grid.z=[-3, 4]", "parameters.r2=x^2 + y^2 + z^2", "output.probes={spot=[0.1, 0.2, 0.4]}"]
WALLS = ["gpe.rotation=0", "boundary={x='wall', y='wall', z='wall'}"]
LINE = ["grid={points=[50], x=[-6, 6]}", "parameters.r2=x^2", "gpe.rotation=0"]
SOLVE = ["stage=[{kind='ground_state', max_iterations=100, tolerance=1e-13}]", "gpe.rotation=0"]

CASES = {
    "13x10x7 on 4": (4, [*SPACE, "grid.points=[13,10,7]"]),
    "16x16x1 on 4": (4, [*SPACE, "grid.points=[16,16,1]"]),
    "4x4x4 on 7": (7, [*SPACE, "grid.points=[4,4,4]", "checks=false"]),
    "fused 3D on 3": (
        3,
        [*SPACE, "grid.points=[32,20,18]", "stage.1.duration=0.11", "checks.edge=2e-3"],
    ),
    "walls on 2": (2, [*SPACE, *WALLS, "grid.points=[16,11,24]"]),
    "2D on 5": (5, ["output.probes={edge=[6, -5]}", "output.stride=3"]),
    "1D on 2": (2, LINE),
    "ground state on 3": (3, ["initial={}", *SOLVE]),
}


def assert_same(actual, expected):
    assert difference(actual.state(1)["psi"], expected.state(1)["psi"]) < 1e-12
    assert difference(actual.snapshots[-1]["density"], expected.snapshots[-1]["density"]) < 1e-12
    for column, values in expected.diagnostics.items():
        if column != "step":
            wanted = pytest.approx(values[-1], rel=1e-11, abs=1e-12, nan_ok=True)
            assert actual.diagnostics[column][-1] == wanted, column


@pytest.mark.parametrize("case", CASES)
def test_devices_transforms_and_rank_counts_agree(work, device, case):
    ranks, overrides = CASES[case]
    deck = [*OBSERVED, *overrides]
    expected = work.run(*deck)
    assert_same(work.run(*deck, device=device, ranks=ranks), expected)
    assert_same(work.run(*deck, device=device, fft="library"), expected)


@pytest.mark.parametrize("ranks", [1, 3])
def test_output_intervals_change_no_bit(work, device, ranks):
    states = [
        work.run(*SPACE, "grid.points=[16,18,20]", *output, device=device, ranks=ranks).state(1)
        for output in (
            ["output.diagnostics_every=1"],
            ["output.diagnostics_every=0.01", "output.snapshot_every=0.03"],
        )
    ]
    assert states[0]["psi"].tobytes() == states[1]["psi"].tobytes()


def test_the_number_of_threads_changes_no_bit(work):
    one, five = (
        work.run(*SPACE, "grid.points=[40,30,20]", env={"OMP_NUM_THREADS": threads})
        for threads in "15"
    )
    for name in ("state_1.h5", "diagnostics.csv"):
        assert (one.directory / name).read_bytes() == (five.directory / name).read_bytes()


def test_the_seed_fixes_the_draws(work):
    first, again, other = (work.run(*OBSERVED, f"seed={n}").state(1)["psi"] for n in (1, 1, 2))
    assert np.array_equal(first, again)
    assert difference(other, first) > 0.01


@pytest.mark.parametrize(
    "retype",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: text.replace(" = ", "\t=").rstrip(),
        lambda text: text.replace("20", "+2_0.0").replace("0.01", '"1E-2"').replace("^", " ** "),
    ],
    ids=["Windows", "spacing", "numbers"],
)
def test_a_deck_typed_another_way_gives_the_same_bits(work, retype):
    clean = work.run().state(1)["psi"]
    work.deck.write_bytes(retype(work.deck.read_text()).encode())
    assert np.array_equal(work.run().state(1)["psi"], clean)
