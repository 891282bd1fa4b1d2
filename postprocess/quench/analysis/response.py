"""The dynamic structure factor of a condensate at zero temperature, from its Bogoliubov modes.

    S(k, omega) = sum over modes of weight(k) delta(omega - frequency)
    weight(k) = |integral of exp(-i k x) (conj(psi) u + psi v)|^2 / N

The integrand is summed over the components. All modes together obey the f-sum rule,

    sum over modes of frequency (weight(k) + weight(-k)) / 2 = hbar k^2 / (2 mass),

in which 1 / mass is the mean over the particles. The mean over k and -k cancels the Doppler shift
of a flow.
"""

import numpy as np
import xarray as xr

from quench.axes import AXES
from quench.errors import QuenchError, require_known
from quench.excitations import read_finite, transition_density
from quench.files import with_progress
from quench.frames import suffixes
from quench.lazy import Array
from quench.mode_files import MODE
from quench.run import Run

COVERED = 0.05  # a share of the f-sum rule that is this near to 1 counts as complete
REFINEMENT = 4  # k has this many steps in 2 pi / L, unless the gas fills a periodic axis
EMPTY_FACE = 1e-6  # a face with less than this share of the peak density is empty
FAINT = 1e-4  # k ends where no mode has more than this share of the largest weight
MARGIN = 5  # omega extends this many line widths beyond the modes
STEPS_OF_WIDTH = 3  # the values of omega in one line width
MAX_POINTS_OF_MAP = 2**26


def dynamic_structure_factor(
    run: Run, modes: xr.Dataset, axis: str | None = None, width: float | None = None
) -> xr.Dataset:
    """The density's response to wavenumbers `k` along an axis, by default the cloud's longest.

    `weight` has each mode's part, and `structure_factor` their sum. `broadened` is S(k, omega) with
    a Gaussian of the standard deviation `width` for each mode. `f_sum_share` is the part of the
    f-sum rule that these modes cover; where it is not near 1, modes are missing from all results.
    """
    _require_stable(modes)
    stage = run.stages[modes.attrs["stage"]]
    axis = axis or _longest_axis(modes)
    require_known("axis", [axis], AXES[: len(stage.points)])
    along = AXES.index(axis)
    if stage.points[along] < 3:
        raise QuenchError(f"the grid has too few points along {axis} for a wave")
    densities, transitions = _profiles(modes, axis)
    norms, density = densities.sum(axis=1), densities.sum(axis=0)

    fills_box = stage.periodic[along] and density[[0, -1]].max() > EMPTY_FACE * density.max()
    count = stage.points[along] * (1 if fills_box else REFINEMENT)
    weights = np.abs(np.fft.fft(transitions, count)) ** 2 * stage.spacing.prod() / norms.sum()
    places = _places_with_weight(weights.max(axis=0))
    step = 2 * np.pi / (count * stage.spacing[along])
    k, weights, frequencies = step * places, weights[:, places], modes["frequency"].values

    moments = frequencies @ weights
    recoil = stage.hbar * k**2 / 2 * np.average(1 / np.array(stage.mass), weights=norms)
    shares = (moments + moments[::-1]) / 2 / np.where(places == 0, np.nan, recoil)
    width = float(np.abs(frequencies).max() / 80) if width is None else width
    omega, broadened = _broadened(frequencies, weights, width)
    return xr.Dataset(
        {
            "weight": ((MODE, "k"), weights),
            "structure_factor": ("k", weights.sum(axis=0)),
            "f_sum_share": ("k", shares),
            "broadened": (("omega", "k"), broadened),
        },
        {
            MODE: modes[MODE].values,
            "frequency": (MODE, frequencies),
            "k": ("k", k, {"spacing": step}),
            "omega": omega,
        },
        {"axis": axis, "width": width, "stage": modes.attrs["stage"]},
    )


def covered_wavenumber(response: xr.Dataset) -> float:
    """The wavenumber up to which the modes cover the f-sum rule, or 0 if they do not at all."""
    shares = response["f_sum_share"][response["k"].values > 0]
    is_covered = np.logical_and.accumulate(np.abs(shares.values - 1) <= COVERED)
    return float(shares["k"].values[is_covered].max(initial=0))


def _require_stable(modes: xr.Dataset) -> None:
    if modes.sizes.get(MODE, 0) == 0:
        raise QuenchError(f"a structure factor needs modes, and {modes.attrs['path']} gives none")
    growing = modes[MODE].values[modes["growth"].values > 0].tolist()
    if growing or modes.attrs["growth_max"] > 0:
        which = f"mode {growing[0]}" if growing else "a mode beyond these"
        raise QuenchError(f"{which} grows, and an unstable state has no dynamic structure factor")


def _longest_axis(modes: xr.Dataset) -> str:
    """The axis along which the atoms are spread furthest, or of equal ones the first."""
    names = [f"psi{suffix}" for suffix in suffixes(modes.attrs["components"])]
    density = np.sum([np.abs(read_finite(modes, name)) ** 2 for name in names], axis=0)
    dims = [str(dim) for dim in modes[names[0]].dims]
    spreads = {}
    for place, dim in enumerate(dims):
        shares = np.moveaxis(density, place, 0).reshape(modes.sizes[dim], -1).sum(axis=1)
        spreads[dim] = float(np.cov(modes[dim].values, aweights=shares, ddof=0))
    return min(dim for dim in dims if spreads[dim] >= 0.99 * max(spreads.values()))


def _profiles(modes: xr.Dataset, axis: str) -> tuple[Array, Array]:
    """Each component's density and each mode's transition density, summed over the other axes."""
    components = suffixes(modes.attrs["components"])
    states = {suffix: read_finite(modes, f"psi{suffix}") for suffix in components}
    others = tuple(i for i, dim in enumerate(modes[f"psi{components[0]}"].dims) if dim != axis)
    transitions = np.zeros((modes.sizes[MODE], modes.sizes[axis]), complex)
    for place in with_progress(range(len(transitions)), "Reading modes"):
        mode = modes.isel({MODE: place})
        for suffix, psi in states.items():
            u, v = (read_finite(mode, name + suffix) for name in "uv")
            transitions[place] += transition_density(psi, u, v).sum(others)
    return np.array([(np.abs(psi) ** 2).sum(others) for psi in states.values()]), transitions


def _places_with_weight(weights: Array) -> Array:
    """The places -n to n in a discrete Fourier transform, which reach just beyond the weights."""
    places = np.fft.fftfreq(len(weights), 1 / len(weights))
    reach = np.abs(places[weights >= FAINT * weights.max()]).max()
    last = min(round(reach) + 1, (len(weights) - 1) // 2)
    return np.arange(-last, last + 1)


def _broadened(frequencies: Array, weights: Array, width: float) -> tuple[Array, Array]:
    if not 0 < width < np.inf:
        raise QuenchError("the width of the lines must be above 0")
    low, high = (
        min(frequencies.min() - MARGIN * width, 0),
        max(frequencies.max(), 0) + MARGIN * width,
    )
    count = STEPS_OF_WIDTH * (high - low) / width + 1
    if count * max(weights.shape) > MAX_POINTS_OF_MAP:
        raise QuenchError(f"lines of the width {width:g} need too large a map; widen them")
    omega = np.linspace(low, high, round(count))
    lines = np.exp(-(((omega[:, None] - frequencies) / width) ** 2) / 2)
    return omega, lines @ weights / (width * np.sqrt(2 * np.pi))
