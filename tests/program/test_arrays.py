"""Tables, arrays from files, and resampling."""

import h5py
import numpy as np
import pytest

from harness import errors, final, settings

AT_ONCE = "stage=[{duration=0}]"


def centres(count, lower=0, upper=1):
    return lower + (np.arange(count) + 0.5) * (upper - lower) / count


def store(work, **datasets):
    with h5py.File(work.path / "in.h5", "w") as file:
        file.update(datasets)


@pytest.mark.parametrize("rows", [1, 2, 5, 6, 64, 1000])
def test_a_table_is_linear_between_rows_and_constant_beyond(heat, device, rows):
    draw = np.random.default_rng(rows)
    table = np.column_stack([np.sort(draw.uniform(0.1, 0.9, rows)), draw.normal(size=rows)])
    deck = [f"parameters.a={{table={table.tolist()}}}", "grid.points=[500,1]", "initial.T=a(x)"]
    run = heat.run(*deck, AT_ONCE, "output.integrals={now='a(t + 0.5)'}", device=device)
    assert run.state(1)["T"][0] == pytest.approx(np.interp(centres(500), *table.T), abs=1e-9)
    assert final(run)["now"] == pytest.approx(np.interp(0.5, *table.T))


def test_a_table_may_use_parameters_and_be_replaced(heat):
    heat.deck.write_text(
        heat.deck.read_text().replace("a = 1", 'ramp = { table = [[0, 0], ["2*a", "a"]] }\na = 1')
    )
    run = heat.run(
        "stage=[{duration=0}, {duration=0, set={a=4}}, {duration=0, set={ramp={table=[[0, 7]]}}}]",
        "output.maxima={value='ramp(3)'}",
    )
    assert list(run.diagnostics["value"]) == [1, 1.5, 7]


@pytest.mark.parametrize("shape", [(6, 12, 16), (12, 16), (16,)])
def test_an_array_is_broadcast_along_the_axes_that_it_lacks(heat, device, shape):
    values = np.random.default_rng(1).uniform(1, 2, shape)
    store(heat, k=values)
    run = heat.run(
        "grid={points=[16,12,6], x=[0,1], y=[0,1], z=[0,1]}",
        "parameters.a={file='in.h5', dataset='k'}",
        "output={fields=['a'], probes={p={at=[1, 0, 0], of='a'}}}",
        AT_ONCE,
        device=device,
        ranks=3,
    )
    assert np.array_equal(run.snapshots[0]["a"], np.broadcast_to(values, (6, 12, 16)))
    assert final(run)["p"] == values.flat[15]


def test_a_part_from_a_file_is_like_its_formula(heat, device):
    x, y = np.meshgrid(centres(16), centres(12))
    store(heat, a=(x + y < 1.2))
    deck = ["heat={solid='a', conductivity='a * (1 + (x > 0.5))'}", "stage.1.dt=0.01"]
    deck += ["boundary={surface={convection=2, ambient=3}, y='periodic'}"]
    stored = heat.run(*deck, "parameters.a={file='in.h5'}", device=device, ranks=2)
    # A random draw, like an array, makes a formula one of whole cells.
    written = heat.run(*deck, "parameters.a=x + y < 1.2 + 1e-9*uniform()", device=device)
    assert np.array_equal(stored.state(1)["T"], written.state(1)["T"])
    heat.deck = stored.directory / "deck.toml"  # from another folder
    assert np.array_equal(heat.run(device=device).state(1)["T"], written.state(1)["T"])


def test_a_condensate_takes_its_trap_from_a_file(work, device):
    x, y = np.meshgrid(centres(32, -6, 6), centres(24, -5, 5.5))
    store(work, r2=x**2 + y**2)
    stored = work.run("parameters.r2={file='in.h5'}", device=device, ranks=3)
    assert stored.state(1)["psi"] == pytest.approx(work.run().state(1)["psi"], abs=1e-12)


@pytest.mark.parametrize("ranks", [1, 4])
def test_resampling_is_of_fourth_order_up_to_the_faces(heat, ranks):
    def smooth(x, y, z):
        return np.sin(3 * x + 1) * np.cos(2 * y - 1) * np.exp(z)

    grid = ["grid={points=[53,47,64], x=[0,1], y=[0,1], z=[0,1]}", "initial={file='in.h5'}"]
    worst = []
    for n in (16, 32):
        x, y, z = centres(n), centres(n + 2), np.linspace(0, 1, n) ** 1.2
        store(heat, x=x, y=y, z=z, T=smooth(x, y[:, None], z[:, None, None]))
        state = heat.run(*grid, AT_ONCE, ranks=ranks).state(1)
        exact = smooth(state["x"], state["y"][:, None], state["z"][:, None, None])
        worst.append(np.abs(state["T"] - exact).max())
    assert worst[0] / worst[1] > 10


def test_a_jump_does_not_overshoot_and_edges_are_kept(heat):
    store(heat, x=centres(10, 0.2, 0.7), a=[3, 3, 1000, 1000, 1, 1, 1000, 1, 1, 7])
    deck = ["parameters.a={file='in.h5'}", "grid.points=[100,2]", "initial.T=a", AT_ONCE]
    values = heat.run(*deck).state(1)["T"][0]
    assert (values.min(), values.max()) == (1, 1000)
    assert (set(values[:20]), set(values[70:])) == ({3}, {7})


def test_a_part_is_resampled_without_the_cells_around_it(heat):
    deck = ["heat.solid=(x - 0.5)^2 + (y - 0.5)^2 < 0.15", AT_ONCE]
    coarse = heat.run(*deck, "initial.T=800 * ((x - 0.5)^2 + (y - 0.5)^2 < 0.15)").state(1)
    fine = heat.run(*deck, "grid.points=[50,41]", f"initial={{file='{coarse.path}'}}", ranks=3)
    assert (final(fine)["T_min"], final(fine)["T_max"]) == (800, 800)


def test_psi_is_zero_outside_the_old_box(work):
    x, y = centres(40, -3, 3), centres(60, -8, 8)
    store(work, x=x, y=y, psi=np.exp(1j * x - y[:, None] ** 2 / 8))
    state = work.run("initial={file='in.h5', normalize=false}", AT_ONCE).state(1)
    exact = np.exp(1j * state["x"] - state["y"][:, None] ** 2 / 8) * (abs(state["x"]) < 3)
    assert state["psi"] == pytest.approx(exact, abs=2e-4)


@pytest.mark.parametrize(
    ("datasets", "message"),
    [
        ({"b": 1.0}, "there is no dataset /a"),
        ({"a": np.ones((16, 12))}, "has the shape (16, 12)"),
        ({"a": np.ones((2, 12, 16))}, "has the shape (2, 12, 16)"),
        ({"a": np.ones(3), "x": [0, 2, 1]}, "must rise"),
        ({"a": np.ones(3), "x": [0, 1]}, "must list the 3 coordinates"),
        ({"a": np.full(16, np.nan)}, "heat.conductivity is not finite"),
        ({"a": np.ones(16) * 1j}, "must be real"),
    ],
)
def test_a_bad_array_is_refused(heat, datasets, message):
    store(heat, **datasets)
    result = heat.call("deck.toml", *settings("parameters.a={file='in.h5'}", "heat.conductivity=a"))
    assert (result.returncode, len(errors(result))) == (2, 1), result.stderr
    assert message in result.stderr


STORAGE = {
    **{kind: {"dtype": kind} for kind in ["f2", "f4", ">f4", ">f8", "i1", ">i2", "u4", "i8", "?"]},
    **{kind: {"dtype": kind} for kind in ["c8", ">c16"]},
    "chunked": {"chunks": (5, 7), "maxshape": (None, None)},
    "compressed": {"compression": "gzip", "shuffle": True, "fletcher32": True, "chunks": (24, 3)},
    "LZF": {"compression": "lzf", "fletcher32": True},
    "shuffled LZF": {"compression": "lzf", "shuffle": True, "chunks": (20, 30)},
    "scaled LZF": {"dtype": "i4", "scaleoffset": 16, "compression": "lzf"},
    "scaled": {"dtype": "i4", "scaleoffset": 0},
}


@pytest.mark.parametrize("storage", STORAGE)
def test_an_array_is_read_however_h5py_stores_it(work, storage):
    options = STORAGE[storage]
    values = np.random.default_rng(1).integers(0, 100, (24, 32)).astype(options.get("dtype", float))
    if np.iscomplexobj(values):
        values.imag = values.real[::-1]
    with h5py.File(work.path / "in.h5", "w") as file:
        file.create_dataset("psi", data=values, **options)
    changes = [
        "initial={file='in.h5', normalize=false}",
        "parameters.g0={file='in.h5', dataset='psi'}",
    ]
    run = work.run(
        *changes, "gpe.g=0", "output.fields=['g0']", AT_ONCE, options=["--chunk-size", 1000]
    )
    assert np.array_equal(run.state(1)["psi"], values)
    assert np.array_equal(run.snapshots[0]["g0"], values)


@pytest.mark.parametrize(
    ("compression", "chunk", "message"),
    [
        (400, b"any", "/psi needs the filter 400"),
        *(
            ("lzf", chunk, "failed to read")
            for chunk in [b"\x1fab", b"\x00a\x20\x05", b"\x00a\xe0"]
        ),
        ("lzf", b"\x00a" + b"\xe0\xff\x00" * 99, "failed to read"),
    ],
)
def test_a_chunk_that_cannot_be_expanded_is_refused(work, compression, chunk, message):
    with h5py.File(work.path / "in.h5", "w") as file:
        options = {"compression": compression, "allow_unknown_filter": True, "chunks": (24, 32)}
        file.create_dataset("psi", (24, 32), "f8", **options).id.write_direct_chunk((0, 0), chunk)
    result = work.call(work.deck, *settings("initial={file='in.h5'}"))
    assert result.returncode == 2
    assert message in errors(result)[0]
