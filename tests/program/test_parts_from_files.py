"""Parts from STL files, and arrays from TIFF files."""

import subprocess

import numpy as np
import pytest

from harness import PROGRAM, Workspace, errors, final, settings
from input_files import ball, cuboid, deck_with, refusal, write_stl, write_tiff

pytestmark = pytest.mark.usefixtures("needs_vtk")

CUBE = cuboid([2, 2, 2], [18, 18, 18])


@pytest.fixture
def part(tmp_path):
    """Its cells are 1 mm wide, and its file is in mm."""
    stl = '{ file = "p.STL", scale = 1e-3 }'
    return Workspace(tmp_path, deck_with(stl, [20] * 3, [(0, 0.02)] * 3))


@pytest.fixture
def scan(tmp_path):
    return Workspace(tmp_path, deck_with('{ file = "p.tif" }', [19, 5, 3], [(0, 1)] * 3))


def probed(work, points, *assignments, device="cpu"):
    probes = ", ".join(
        f'p{i} = {{at = {list(map(float, at))}, of = "p"}}' for i, at in enumerate(points)
    )
    row = final(work.run(f"output.probes={{{probes}}}", *assignments, device=device))
    return [round(row[f"p{i}"], 6) for i in range(len(points))]


def cells(lower, upper):
    mask = np.zeros((20, 20, 20), bool)
    mask[tuple(map(slice, lower[::-1], upper[::-1]))] = True
    return mask


def with_mixed_winding(triangles):
    flipped = np.random.default_rng(1).random(len(triangles)) < 0.5
    return np.where(flipped[:, None, None], triangles[:, ::-1], triangles)


A, B, C = ([2, 3, 4], [12, 16, 14]), ([12, 3, 4], [18, 16, 14]), ([8, 1, 7], [19, 12, 18])
HOLE, CORE = ([4, 5, 4], [15, 16, 16]), ([7, 8, 7], [12, 13, 13])
SHAPES = {
    "mixed winding": ([with_mixed_winding(cuboid(*A))], cells(*A)),
    "repeated": ([cuboid(*A), cuboid(*A)], cells(*A)),
    "touching": ([cuboid(*A), cuboid(*B)], cells(*A) | cells(*B)),
    "overlapping": ([cuboid(*A), cuboid(*C)], cells(*A) | cells(*C)),
    "a body in a cavity": (
        [CUBE, cuboid(*HOLE), with_mixed_winding(cuboid(*CORE))],
        cells([2] * 3, [18] * 3) & ~cells(*HOLE) | cells(*CORE),
    ),
    "beyond the box": ([cuboid([-50, 3, -9], [7, 90, 30])], cells([0, 3, 0], [7, 20, 20])),
}


@pytest.mark.parametrize("name", SHAPES)
def test_shells_make_one_part(part, name):
    shells, expected = SHAPES[name]
    write_stl(part.path / "p.STL", np.concatenate(shells), binary=len(shells) > 1)
    assert (part.run().snapshots[0]["a"] == expected).all()


def test_rays_through_corners_edges_and_faces_keep_their_signs(part):
    signs = np.array([[x, y, z] for x in (-1, 1) for y in (-1, 1) for z in (-1, 1)])
    write_stl(part.path / "p.STL", 9.5 + 8 * signs[:, :, None] * np.eye(3))
    exact = ["parameters.p.scale=1", *(f"grid.{axis}=[0, 20]" for axis in "xyz")]
    inside = part.run(*exact).snapshots[0]["a"]
    level = np.abs(np.indices((20, 20, 20)) - 9).sum(axis=0)
    assert inside[level < 8].all()
    assert not inside[level > 8].any()
    write_stl(part.path / "p.STL", cuboid([2.125] * 3, [14.125] * 3))
    assert part.run(*exact).snapshots[0]["a"].sum() == 12**3


@pytest.mark.parametrize("points", [12, 24, 48])
def test_a_curved_surface_is_placed_to_second_order(part, device, points):
    write_stl(part.path / "p.STL", ball(8, 120))
    directions = np.random.default_rng(2).normal(size=(20, 3))
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    error = (20 / points) ** 2 / (3 * 8)
    at = 1e-3 * np.concatenate([(8 - error) * directions, (8 + error) * directions])
    box = [f"grid.{axis}=[-0.01, 0.01]" for axis in "xyz"]
    found = probed(part, at, f"grid.points={[points] * 3}", *box, device=device)
    assert found == [1] * 20 + [0] * 20


def test_a_part_that_is_flush_with_the_box_reaches_its_faces_and_corners(part):
    write_stl(part.path / "p.STL", cuboid([0, 0, 0], [20, 20, 7.3]))
    at = [(0, 0, 0), (20, 20, 0), (0, 9, 3), (20, 0, 7.29), (20, 0, 7.31), (9, 9, 7.31)]
    assert probed(part, 1e-3 * np.array(at)) == [1, 1, 1, 1, 0, 0]


@pytest.mark.parametrize(
    ("triangles", "changes", "cause"),
    [
        (CUBE[1:], [], "the surface is open along 3 edges"),
        (CUBE, ["parameters.p.scale=1"], "misses the box: it spans [2, 18] x"),
        (CUBE - 2, ["parameters.p.scale=1"], "misses the box"),
        (CUBE, ["parameters.p.scale=1e-6"], "misses the centres of all cells"),
        (CUBE, ["grid={points = [9, 9], x = [0, 1], y = [0, 1]}"], "needs a 3D Cartesian grid"),
        (CUBE * np.nan, [], "finite"),
        (CUBE[:0], [], "cannot be read as STL"),
        (
            np.concatenate([cuboid([2, 2, z], [18, 18, z + 0.1]) for z in (3.325, 7.95, 12.95)]),
            [],
            "too thin for the cells",
        ),
    ],
)
def test_an_unusable_surface_is_refused_by_name(part, triangles, changes, cause):
    write_stl(part.path / "p.STL", triangles)
    message = refusal(part, *changes)
    assert "p.STL): " in message
    assert cause in message


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_byte_order_mark_is_named(part, encoding):
    path = part.path / "p.STL"
    write_stl(path, CUBE, binary=False)
    path.write_text(path.read_text(), encoding)
    assert "byte order mark" in refusal(part)


@pytest.mark.parametrize(
    "content", [b"", b"solid a\nfacet b\n", b"ISO-10303;\n" * 30, b"\xff" * 333]
)
@pytest.mark.parametrize("name", ["p.stl", "p.tif"])
def test_a_file_of_another_kind_is_refused_without_chatter(part, name, content):
    (part.path / name).write_bytes(content)
    assert f"{name}): " in refusal(part, f'parameters.p={{ file = "{name}" }}')


@pytest.mark.parametrize(
    ("kind", "order", "tile"),
    [("u1", "<", None), ("?", "<", None), ("i2", ">", 16), ("f4", ">", None), ("f8", "<", 16)],
)
def test_pages_rows_and_columns_are_z_y_and_x(scan, kind, order, tile):
    pixels = np.random.default_rng(3).integers(-2, 3, (3, 5, 19)).astype(kind)
    write_tiff(scan.path / "p.tif", pixels, order, tile)
    assert (scan.run().snapshots[0]["a"] == pixels).all()


def test_labels_take_the_nearest_pixel_and_floats_are_interpolated(scan, device):
    plane = "grid={points = [57, 10], x = [0, 19], y = [0, 5]}"
    y, x = np.indices((5, 19))
    write_tiff(scan.path / "p.tif", [(x + 20 * y).astype("u2")])
    frame = scan.run(plane, device=device).snapshots[0]
    assert (frame["a"] == frame["x"] // 1 + 20 * (frame["y"][:, None] // 1)).all()
    write_tiff(scan.path / "p.tif", [(x + 0.5 + 20 * (y + 0.5)).astype("f4")])
    frame = scan.run(plane, device=device).snapshots[0]
    exact = frame["x"] + 20 * frame["y"][:, None]
    assert frame["a"][1:-1, 1:-1] == pytest.approx(exact[1:-1, 1:-1])


def test_a_compressed_stack_is_read(scan):
    image = pytest.importorskip("PIL.Image")
    pixels = np.random.default_rng(4).integers(3, size=(3, 5, 19), dtype="u1")
    first, *rest = map(image.fromarray, pixels)
    first.save(scan.path / "p.tif", save_all=True, append_images=rest, compression="tiff_lzw")
    assert (scan.run().snapshots[0]["a"] == pixels).all()


@pytest.mark.parametrize(
    ("shapes", "changes", "cause"),
    [
        ([(4, 4, 3)] * 2, [], "in colour"),
        ([(4, 4), (4, 5)], [], "page 2 differs"),
        ([(4, 6)], [], "one image of 6 x 4 pixels, which cannot fill a 3D grid"),
        ([(4, 4)] * 2, ["grid={points = [9, 9], x = [0, 1], y = [0, 1]}"], "2 images"),
    ],
)
def test_unusable_images_are_refused_by_name(scan, shapes, changes, cause):
    write_tiff(scan.path / "p.tif", [np.ones(shape, "u1") for shape in shapes])
    message = refusal(scan, *changes)
    assert "p.tif): " in message
    assert cause in message


def test_a_stack_that_was_cut_short_is_refused(scan):
    path = scan.path / "p.tif"
    write_tiff(path, np.ones((3, 5, 19), "u1"))
    path.write_bytes(path.read_bytes()[:-200])
    assert "cannot be read as TIFF" in refusal(scan)


@pytest.mark.parametrize("kind", ["stl", "tif"])
def test_resume_notices_a_changed_file_and_accepts_a_moved_one(tmp_path, kind):
    deck = deck_with(f'{{ file = "p.{kind}" }}', [10] * 3, [(0, 20)] * 3)
    work = Workspace(tmp_path, deck.replace("[heat]", '[heat]\nsource = "p"'))

    def save(name, size, **options):
        if kind == "stl":
            write_stl(work.path / f"{name}.stl", cuboid([2] * 3, [size] * 3), **options)
        else:
            write_tiff(work.path / f"{name}.tif", np.full((2, 2, 2), size, "u1"), **options)

    save("p", 18)
    assert work.call(work.deck, *settings("stage.1.duration=1")).returncode == 0
    save("p", 17)
    longer = [work.deck, "--resume", *settings("stage.1.duration=2")]
    assert "the run began with other values" in errors(work.call(*longer))[0]
    save("moved", 18, **({"binary": False} if kind == "stl" else {"tile": 16}))
    result = work.call(*longer, *settings(f"parameters.p.file=moved.{kind}"), ranks=2)
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize("name", ["p.stl", "p.tif"])
def test_a_build_without_vtk_says_what_it_lacks(part, name):
    (part.path / name).touch()
    words = ["check", part.deck, *settings(f'parameters.p={{ file = "{name}" }}')]
    result = subprocess.run(
        [PROGRAM.parent / "tests/quench_without_vtk", *words],
        cwd=part.path,
        capture_output=True,
        text=True,
    )
    assert result.returncode == 2
    assert f"{name}): this build has no VTK" in result.stderr


def test_a_box_on_a_coarse_grid_keeps_its_area_and_volume(part):
    write_stl(part.path / "p.STL", cuboid([2.6, 4.2, 3.4], [16.2, 15.4, 18]))
    deck = ["grid.points=[10,10,10]", "heat.solid=p", "heat.source=1", "boundary.surface={flux=1}"]
    row = final(part.run(*deck))
    a, b, c = 13.6e-3, 11.2e-3, 14.6e-3
    assert row["source_power"] == pytest.approx(a * b * c, rel=5e-3)
    assert row["flow_surface"] == pytest.approx(2 * (a * b + b * c + c * a), rel=0.03)
