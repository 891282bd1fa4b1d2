"""The vacuum noise of the truncated Wigner method, which the moments of a field must lose."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import xarray as xr

from quench.errors import QuenchError
from quench.lazy import Array
from quench.run import Run
from quench.stages import Stage

NOISE = "vacuum_noise"
HALF_A_PARTICLE = 0.5


def vacuum_occupation(stage: Stage, wavenumbers: Sequence[Array], is_wigner: bool) -> Array:
    """The noise's particles in each plane wave. `wavenumbers` has an array for each axis.

    Twice their inverse Fourier transform is the delta function of the projected field.
    """
    if is_wigner and stage.cutoff is not None and not all(stage.periodic):
        raise QuenchError(
            "between walls, vacuum noise with a cutoff is not uniform, and this cannot subtract "
            "it; use periodic faces or no cutoff, or keep the noise with --no-wigner"
        )
    return np.asarray(HALF_A_PARTICLE * is_wigner * _within_cutoff(stage, wavenumbers))


def count_modes(stage: Stage) -> int:
    """The modes within the cutoff: plane waves, and sines between walls."""
    wavenumbers = [
        2 * np.pi * np.fft.fftfreq(n, side / n) if wraps else np.pi / side * np.arange(1, n + 1)
        for n, side, wraps in zip(stage.points, stage.sides, stage.periodic, strict=True)
    ]
    return int(_within_cutoff(stage, wavenumbers).sum())


def _within_cutoff(stage: Stage, wavenumbers: Sequence[Array]) -> Array:
    k_squared = sum(k**2 for k in np.meshgrid(*wavenumbers, indexing="ij", sparse=True))
    # As in the solver, a mode that lies on the sphere is within it.
    return np.asarray(k_squared < (stage.cutoff or np.inf) ** 2 * (1 + 1e-14))


def holds_vacuum(run: Run, frame: xr.Dataset, field: str, wigner: bool | None) -> bool:
    """Whether each mode of the field has half a particle of noise, or `wigner` if that is given."""
    if wigner is not None:
        return wigner
    number = frame.attrs["stage"]
    if not run.has_vacuum_noise or (origin := _noisy_fields(run.deck, number).get(field)) is None:
        return False
    then, now = run.stages[origin], run.stages[number]
    is_moved = (then.points, then.lower, then.upper) != (now.points, now.lower, now.upper)
    if is_moved or (now.cutoff or np.inf) > (then.cutoff or np.inf):
        raise QuenchError(
            f"the vacuum noise fills the modes of stage {origin}, and stage {number} has others; "
            "say whether to subtract half a particle from each, with --wigner or --no-wigner"
        )
    return True


def _noisy_fields(deck: Mapping[str, Any], last_stage: int) -> dict[str, int]:
    """The fields that hold vacuum noise in a stage, each with the stage that added it."""
    parameters = dict(deck.get("parameters", {}))
    noisy: dict[str, int] = {}
    for number, stage in enumerate(deck.get("stage", [])[:last_stage], start=1):
        parameters |= stage.get("set", {})
        for formulas in (deck.get("initial", {}) if number == 1 else {}, stage.get("apply", {})):
            sources = noisy | {NOISE: number}
            noisy = {field: origin for field, origin in noisy.items() if field not in formulas}
            for field, formula in formulas.items():
                if used := [sources[n] for n in _names_in(formula, parameters) if n in sources]:
                    noisy[field] = max(used)
        if str(stage.get("kind")).lower() == "ground_state":
            noisy = {}
    return noisy


def _names_in(formula: object, parameters: Mapping[str, Any]) -> Iterator[str]:
    """The names that a formula uses, itself or through parameters. A density stands for its psi."""
    pending, seen = [formula], set()
    while pending:
        text = pending.pop()
        for name in re.findall(r"[A-Za-z_]\w*", text if isinstance(text, str) else ""):
            if name not in seen:
                seen.add(name)
                pending.append(parameters.get(name))
                yield name
                yield re.sub(r"^(density|phase)(?=[0-9]*$)", "psi", name)
