"""The distribution of the particles over wavenumbers, k = p / hbar."""

import numpy as np
import pandas as pd
import xarray as xr
from scipy import fft  # type: ignore[import-untyped, unused-ignore]

from quench.analysis.samples import mean_over_members
from quench.analysis.vacuum import holds_vacuum, vacuum_occupation
from quench.analysis.waves import Shells, name_of, read_field, stage_of, waves_in
from quench.axes import AXES
from quench.ensemble import MEMBER
from quench.run import Run


def momentum_distribution(
    run: Run, frame: xr.Dataset, field: str | None = None, *, wigner: bool | None = None
) -> xr.Dataset:
    """Returns `density`, `density1` and so on over kx, ky and kz. Each integrates to its norm.

    `field` names a complex field. The default is a condensate's components, or the only one.
    Several members give their mean, less any vacuum noise unless `wigner` says otherwise.
    """
    wigner = wigner if MEMBER in frame.dims else bool(wigner)
    stage = stage_of(run, frame)
    fields = [wave.field for wave in waves_in(frame, stage, field)]
    noisy = [name for name in fields if holds_vacuum(run, frame, name, wigner)]
    return mean_over_members(lambda own: _distribution(run, own, field, noisy), frame)


def _distribution(run: Run, frame: xr.Dataset, field: str | None, noisy: list[str]) -> xr.Dataset:
    stage = stage_of(run, frame)
    waves = waves_in(frame, stage, field)
    # Between walls the distribution is continuous, and it takes twice the points to hold it.
    shape = np.where(stage.periodic, 1, 2) * stage.points
    steps = 2 * np.pi / (shape * stage.spacing)
    names = [f"k{axis}" for axis in AXES[: len(shape)]]
    found = xr.Dataset(coords={"t": float(frame.t)}, attrs={"field": name_of(waves)})
    for name, count, step in zip(names, shape, steps, strict=True):
        found.coords[name] = (name, step * (np.arange(count) - count // 2), {"spacing": step})
    for wave in waves:
        density = (
            np.abs(fft.fftn(read_field(frame, wave.field), shape.tolist(), overwrite_x=True)) ** 2
        )
        density *= np.prod(stage.spacing**2 / (2 * np.pi))
        density = fft.fftshift(density)
        if wave.field in noisy:
            vacuum = vacuum_occupation(stage, [found[name].values for name in names], True)
            density -= vacuum * np.prod(stage.sides / (2 * np.pi))
        found[f"density{wave.suffix}"] = (names[::-1], density.T)
    if 1 < len(stage.mass) == len(found):
        found["density"] = sum(found.data_vars.values())
    return found


def momentum_profiles(distribution: xr.Dataset) -> pd.DataFrame:
    """The distribution integrated down to each of its axes, and to |k|.

    The column `along` says which: "kx", "ky", "kz" or "radial". Each integrates to the norm.
    """
    names = sorted(map(str, distribution.dims))
    steps = {name: distribution[name].attrs["spacing"] for name in names}
    cell = np.prod(list(steps.values()))
    parts = []
    for name in names:
        others = [other for other in names if other != name]
        sums = {key: values.sum(others).values for key, values in distribution.items()}
        columns = {key: values * cell / steps[name] for key, values in sums.items()}
        parts.append(pd.DataFrame({"along": name, "k": distribution[name].values, **columns}))
    shells = Shells([distribution[name].values for name in names], min(steps.values()))
    columns = {
        key: cell * shells.spectrum(values.transpose(*names).values)
        for key, values in distribution.items()
    }
    parts.append(pd.DataFrame({"along": "radial", "k": shells.centres, **columns}))
    return pd.concat(parts, ignore_index=True)
