"""Graded axes for tests, with their faces worked out apart from the program."""

import numpy as np

AT_ONCE = "stage.1.duration=0"


class Axis:
    def __init__(self, ends, cells, growth=None):
        growth = growth or [1] * len(cells)
        self.text = f"{{faces={ends}, cells={cells}, growth={growth}}}"
        faces = [np.array([ends[0]], float)]
        for low, high, count, ratio in zip(ends[:-1], ends[1:], cells, growth, strict=True):
            reach = np.cumsum(float(ratio) ** np.arange(count))
            faces.append(low + (high - low) * reach / reach[-1])
        self.faces = np.concatenate(faces)
        self.centres = (self.faces[1:] + self.faces[:-1]) / 2
        self.widths = np.diff(self.faces)

    def measures(self, geometry):
        """The cells' volumes, if this axis is the only one."""
        enclosed = {
            "cartesian": self.faces,
            "cylindrical": np.pi * self.faces**2,
            "spherical": 4 / 3 * np.pi * self.faces**3,
        }
        return np.diff(enclosed[geometry])


def stretched(cells, low=0, high=1):
    """An axis whose last cell is about five times as wide as its first, at any resolution."""
    return Axis([low, high], [cells], [5 ** (1 / cells)])


def grid_of(*axes, geometry="cartesian"):
    keys = ", ".join(f"{name}={axis.text}" for name, axis in zip("xyz", axes, strict=False))
    return f"{{{keys}, geometry='{geometry}'}}"


X = Axis([0, 0.2, 0.25, 1], [5, 3, 8], [0.8, 1, 1.3])
Y = Axis([-1, 0.5], [9], [1.2])
Z = Axis([2, 3, 5], [4, 3])
