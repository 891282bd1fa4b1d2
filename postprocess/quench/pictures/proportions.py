"""The shape of a map: to scale, or with its thin axis stretched by a factor that it states."""

from dataclasses import dataclass

import numpy as np

THINNEST = 1 / 20  # a thinner map would hide what varies across it
STRETCHED_TO = 1 / 8


@dataclass(frozen=True)
class Proportions:
    shape: float  # the height over the width, as drawn
    aspect: float  # the length of a unit upwards over that of a unit across

    @staticmethod
    def of_box(width: float, height: float) -> "Proportions":
        thinness = min(height / width, width / height)
        stretch = 1.0 if thinness >= THINNEST * (1 - 1e-9) else _round_up(STRETCHED_TO / thinness)
        aspect = stretch if height < width else 1 / stretch
        return Proportions(height / width * aspect, aspect)

    def labels(self, across: str, upwards: str) -> tuple[str, str]:
        """The axes' labels, of which a stretched one says so."""
        note = f"stretched {max(self.aspect, 1 / self.aspect):.0f}\N{MULTIPLICATION SIGN}"
        return (
            f"{across}\n{note}" if self.aspect < 1 else across,
            f"{upwards}\n{note}" if self.aspect > 1 else upwards,
        )


def _round_up(factor: float) -> float:
    decade = 10.0 ** np.floor(np.log10(factor))
    return float(next(step * decade for step in (1, 2, 5, 10) if step * decade >= factor))
