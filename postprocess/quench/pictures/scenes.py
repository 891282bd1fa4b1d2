"""The camera and the axes of 3D pictures."""

from dataclasses import dataclass

import numpy as np
from matplotlib.figure import Figure
from mpl_toolkits.mplot3d import Axes3D

from quench.axes import AXES
from quench.lazy import Array
from quench.pictures.canvas import new_figure
from quench.units import Unit


@dataclass(frozen=True)
class Camera:
    azimuth: float = -60  # in degrees about z, from the x axis
    elevation: float = 25

    @property
    def direction(self) -> Array:
        """The unit vector from the middle of the box to the camera."""
        around, up = np.radians([self.azimuth, self.elevation])
        return np.array([np.cos(up) * np.cos(around), np.cos(up) * np.sin(around), np.sin(up)])


def new_scene(
    low: Array, high: Array, camera: Camera, length: Unit
) -> tuple[Figure, Axes3D, float]:
    """A figure, axes to scale around the box, and their unit: `length` times a power of ten."""
    low, high = low / length.size, high / length.size
    reach = np.abs([low, high]).max()
    power = 3 * int(np.floor(np.log10(reach) / 3))
    power = 0 if power == -3 and reach > 0.2 else power
    low, high = low / 10.0**power, high / 10.0**power
    sides = np.maximum(1.1 * (high - low), 0.45 * (high - low).max())
    figure = new_figure(6.6, 5.6)
    axes = figure.add_subplot(projection="3d", proj_type="ortho")
    axes.view_init(camera.elevation, camera.azimuth)
    for axis, middle, side in zip(AXES, (low + high) / 2, sides, strict=True):
        label = f"{axis} / $10^{{{power}}}$" if power else axis
        label = length.label(label)
        axes.set(**{f"{axis}lim": (middle - side / 2, middle + side / 2), f"{axis}label": label})
        axes.locator_params(axis, nbins=max(2, round(6 * side / sides.max())))
        getattr(axes, f"{axis}axis").labelpad = 8
    is_tall = sides[2] > 1.5 * sides[:2].max()  # and so leaves less room for the lower labels
    axes.set_box_aspect(sides, zoom=0.75 if is_tall else 0.85)
    return figure, axes, 10.0**power * length.size
