"""The condensate after Penrose and Onsager: the fullest mode of the one-body density matrix.

With a member in each row of A, the density matrix is A^T conj(A) / members. It shares its
eigenvalues with the members' overlaps, A^* A^T / members, so only the smaller of the two is formed.
Vacuum noise adds half a particle to every mode, and changes no eigenvector.
"""

from collections.abc import Iterator

import numpy as np
import xarray as xr
from scipy.sparse.linalg import eigsh  # type: ignore[import-untyped, unused-ignore]

from quench.analysis.samples import Samples, for_each_combination, jackknife
from quench.analysis.vacuum import HALF_A_PARTICLE, count_modes
from quench.axes import AXES
from quench.columns import ERROR_SUFFIX, MEMBERS
from quench.ensemble import MEMBER
from quench.frames import ensemble_dims
from quench.lazy import Array
from quench.run import Run

MAX_DENSE = 64  # up to this many rows, a dense eigensolver is cheaper than Lanczos's iteration

_Reduced = Iterator[tuple[Array, int]]  # the matrix without a block, and the members left in it


def condensate_fraction(
    run: Run, frame: xr.Dataset, field: str | None = None, *, wigner: bool | None = None
) -> xr.Dataset:
    """`fraction`, `condensate` and `particles` with their errors, and the condensate's `mode`.

    A sample's largest eigenvalue is too large, by about 1 / members times the particles and the
    noise in the other modes. The jackknife removes that, and `sample_fraction` is the value before.
    A frame with several combinations gives no `mode`.
    """
    wants_mode = ensemble_dims(frame) == [MEMBER]
    return for_each_combination(
        lambda own: _analyse(Samples(run, own, field, wigner), own, wants_mode), frame
    )


def _analyse(samples: Samples, frame: xr.Dataset, wants_mode: bool) -> xr.Dataset:
    stage = samples.stage
    cell = float(np.prod(stage.spacing))
    vacuum, modes = HALF_A_PARTICLE * samples.is_wigner, count_modes(stage)

    def estimate(matrix: Array, members: int) -> dict[str, Array]:
        condensate = _largest_eigenpair(matrix)[0] * cell / members - vacuum
        particles = matrix.trace().real * cell / members - vacuum * modes
        fraction = condensate / particles if particles > 0 else np.nan
        found = {"fraction": fraction, "condensate": condensate, "particles": particles}
        return {name: np.array(value) for name, value in found.items()}

    is_of_members = len(samples) < np.prod(stage.points)
    matrix, reduced = _overlaps(samples) if is_of_members else _density_matrix(samples)
    whole = estimate(matrix, len(samples))
    biases, errors = jackknife(whole, (estimate(*own) for own in reduced))
    found = xr.Dataset(coords={"t": float(frame.t)}, attrs=samples.about)
    for name, value in whole.items():
        found[name], found[name + ERROR_SUFFIX] = value - biases[name], errors[name]
    found["sample_fraction"], found[MEMBERS] = whole["fraction"], len(samples)
    if wants_mode:
        mode = _largest_eigenpair(matrix)[1]
        if is_of_members:
            mode = np.concatenate([mode @ slab for slab in samples.slabs()])
        size = np.linalg.norm(mode) * np.sqrt(cell) or 1
        mode = mode * np.exp(-1j * np.angle(mode[np.abs(mode).argmax()])) / size
        space = {axis: frame.variables[axis] for axis in reversed(AXES) if axis in frame.dims}
        found["mode"] = xr.DataArray(mode.reshape(stage.points[::-1]), space, list(space))
    return found


def _overlaps(samples: Samples) -> tuple[Array, _Reduced]:
    matrix = np.zeros((len(samples), len(samples)), complex)
    for slab in samples.slabs():
        matrix += slab.conj() @ slab.T
    kept = (np.delete(np.arange(len(samples)), block) for block in samples.blocks)
    return matrix, ((matrix[np.ix_(own, own)], len(own)) for own in kept)


def _density_matrix(samples: Samples) -> tuple[Array, _Reduced]:
    def summed(which: Array | None) -> Array:
        rows = (batch.reshape(len(batch), -1) for batch in samples.batches(which))
        return np.asarray(sum(own.T @ own.conj() for own in rows))

    matrix = summed(None)
    return matrix, ((matrix - summed(own), len(samples) - len(own)) for own in samples.blocks)


def _largest_eigenpair(matrix: Array) -> tuple[float, Array]:
    size = matrix.trace().real
    if size == 0:
        return 0, np.zeros(len(matrix), complex)
    if len(matrix) <= MAX_DENSE:
        values, vectors = np.linalg.eigh(matrix)
    else:
        start = np.random.default_rng(0).normal(size=len(matrix)).astype(complex)
        values, vectors = eigsh(matrix, 1, which="LM", v0=start, tol=1e-12)
    return float(values[-1]), vectors[:, -1]
