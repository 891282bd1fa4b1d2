"""Draws overview.png, the README's first picture, in the working directory.

Run inputs/vortex_lattice.toml, dysprosium_droplets.toml and laser_track.toml there first.
"""

import matplotlib.pyplot as plt
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.image import AxesImage

import quench
from quench.pictures.cuts import faces

MICROMETRE = 1e-6
MELTING_POINT = 1680  # K, in the middle of the deck's melting range


def show(axes: Axes, values: xr.DataArray, colours: str) -> AxesImage:
    upwards, across = values.dims
    extent = (*faces(values[across]), *faces(values[upwards]))
    return axes.imshow(values, colours, origin="lower", extent=extent, interpolation="bicubic")


def in_micrometres(values: xr.DataArray) -> xr.DataArray:
    return values.assign_coords({axis: values[axis] / MICROMETRE for axis in values.dims})


def draw_lattice(axes: Axes) -> None:
    show(axes, quench.load("vortex_lattice.out").state(1).density, "magma")
    unit = "(oscillator lengths)"
    axes.set(title="A rotating condensate", xlabel=f"x {unit}", ylabel=f"y {unit}")
    axes.set(xlim=(-8.5, 8.5), ylim=(-8.5, 8.5), yticks=[-5, 0, 5])


def draw_droplets(axes: Axes) -> None:
    column = quench.load("dysprosium_droplets.out").views["column"][-1]
    show(axes, in_micrometres(column.density) ** 0.5, "magma")  # the root shows the thin gas too
    axes.set(title="Droplets of dysprosium", xlabel="x (µm)", ylabel="y (µm)")
    axes.set(xlim=(-5, 5), ylim=(-5, 5))


def draw_melt_pool(above: Axes, side: Axes) -> None:
    views = quench.load("laser_track.out").views
    half, section = (in_micrometres(views[name].at(1e-3)["T"]) for name in ("top", "side"))
    top = xr.concat([half.assign_coords(y=-half.y), half], "y").sortby("y")
    for axes, temperature in ((above, top), (side, section)):
        image = show(axes, temperature, "inferno")
        image.set_clim(300, float(top.max()))
        upwards = temperature.dims[0]
        axes.contour(temperature.x, temperature[upwards], temperature, [MELTING_POINT], colors="w")
        axes.set(xlim=(130, 630), ylabel=f"{upwards} (µm)")
    above.set(title="A laser's melt pool in steel", ylim=(-140, 140), xticklabels=[])
    side.set(xlabel="x (µm)", ylim=(-140, float(section.z.max())))
    bar = plt.colorbar(image, ax=[above, side], label="T (K)", shrink=0.85)
    bar.ax.axhline(MELTING_POINT, color="w")


def main() -> None:
    plt.rcParams["font.size"] = 13
    figure, panels = plt.subplot_mosaic(
        [["lattice", "droplets", "above"], ["lattice", "droplets", "side"]],
        figsize=(13, 4.1),
        height_ratios=[2, 1],
        width_ratios=[1, 1, 1.12],
        layout="constrained",
    )
    draw_lattice(panels["lattice"])
    draw_droplets(panels["droplets"])
    draw_melt_pool(panels["above"], panels["side"])
    figure.savefig("overview.png", dpi=130)


if __name__ == "__main__":
    main()
