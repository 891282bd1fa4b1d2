"""Writes STL and TIFF files for tests, and looks at a deck's parameter through the program."""

import itertools
import struct

import numpy as np

from harness import errors, settings


def deck_with(parameter, points, box):
    """A deck that does nothing but write the parameter `a`, which may use `p`."""
    axes = "\n".join(f"{name} = {list(ends)}" for name, ends in zip("xyz", box, strict=False))
    return f"""\
[parameters]
p = {parameter}
a = "p"
[grid]
points = {list(points)}
{axes}
[heat]
conductivity = 1
[[stage]]
duration = 0
[output]
fields = ["a"]
"""


def refusal(work, *assignments):
    """The one message with which the deck is refused. Nothing else may be printed."""
    result = work.call("check", work.deck, *settings(*assignments))
    (message,) = errors(result)
    assert (result.returncode, result.stderr.strip()) == (2, message)
    return message


def cuboid(lower, upper):
    """Triangles that face outwards."""
    triangles = []
    for axis, side in itertools.product(range(3), range(2)):
        square = [np.roll([side, u, v], axis) for u, v in [(0, 0), (1, 0), (1, 1), (0, 1)]]
        square = np.where(square, upper, lower)[:: 1 if side else -1]
        triangles += [square[[0, 1, 2]], square[[0, 2, 3]]]
    return np.array(triangles, dtype=float)


def ball(radius, bands):
    """Its seam and its poles close only to rounding, and the poles have triangles without area."""
    polar, azimuth = np.meshgrid(
        np.linspace(0, np.pi, bands + 1), np.linspace(0, 2 * np.pi, 2 * bands + 1), indexing="ij"
    )
    at = radius * np.stack(
        [np.sin(polar) * np.cos(azimuth), np.sin(polar) * np.sin(azimuth), np.cos(polar)], axis=-1
    )
    a, b, c, d = at[:-1, :-1], at[1:, :-1], at[1:, 1:], at[:-1, 1:]
    return np.stack([a, b, c, a, c, d], axis=2).reshape(-1, 3, 3)


def write_stl(path, triangles, binary=True):
    if binary:
        facets = np.zeros(len(triangles), [("n", "<f4", 3), ("v", "<f4", (3, 3)), ("a", "<u2")])
        facets["v"] = triangles
        header = b"solid, as some programs begin a binary file".ljust(80)
        path.write_bytes(header + struct.pack("<I", len(facets)) + facets.tobytes())
        return
    lines = ["solid part"]
    for triangle in triangles:
        corners = [f"vertex {x:e} {y:e} {z:e}" for x, y, z in triangle]
        lines += ["facet normal 0 0 0", "outer loop", *corners, "endloop", "endfacet"]
    path.write_text("\r\n".join([*lines, "endsolid part", ""]))


def write_tiff(path, pages, order="<", tile=None):
    """Pages of (rows, columns) or (rows, columns, colours), in strips of two rows or in tiles."""
    data = bytearray((b"II" if order == "<" else b"MM") + struct.pack(order + "HI", 42, 0))
    link = 4
    for page in pages:
        rows, columns = page.shape[:2]
        height, width = (tile, tile) if tile else (2, columns)
        starts, sizes = [], []
        for top, left in itertools.product(range(0, rows, height), range(0, columns, width)):
            piece = page[top : top + height, left : left + width]
            if tile:
                piece = np.pad(piece, [(0, tile - size) for size in piece.shape])
            if page.dtype == bool:
                piece = np.packbits(piece, axis=1)
            starts.append(len(data))
            sizes.append(piece.nbytes)
            data += piece.astype(piece.dtype.newbyteorder(order)).tobytes()
        tags = {
            256: [columns],
            257: [rows],
            258: [1 if page.dtype == bool else 8 * page.itemsize],
            262: [1 if page.ndim == 2 else 2],
            277: [page[0, 0].size],
            339: [{"i": 2, "f": 3}.get(page.dtype.kind, 1)],
        }
        if tile:
            tags |= {322: [tile], 323: [tile], 324: starts, 325: sizes}
        else:
            tags |= {273: starts, 278: [height], 279: sizes}
        entries = b""
        for tag, values in sorted(tags.items()):
            value = values[0] if len(values) == 1 else len(data)
            data += struct.pack(f"{order}{len(values)}I", *values)
            entries += struct.pack(order + "HHII", tag, 4, len(values), value)
        struct.pack_into(order + "I", data, link, len(data))
        data += struct.pack(order + "H", len(tags)) + entries + bytes(4)
        link = len(data) - 4
    path.write_bytes(data)
