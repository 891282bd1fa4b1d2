"""Random ordinary decks in 1D, with the steps, grids and boxes that a careless user might give."""

import math
from dataclasses import dataclass, replace

import numpy as np


@dataclass(frozen=True)
class Deck:
    body: str  # all but the grid and the last stage's steps
    points: int
    half_box: float
    duration: float
    dt: float | None
    method: str
    box_matters: bool = False  # whether the box is part of the problem, and not just room for it

    @property
    def is_condensate(self):
        return "[gpe]" in self.body

    @property
    def fields(self):
        if self.is_condensate:
            return ["psi1", "psi2"] if "psi2" in self.body else ["psi"]
        return ["u", "v"] if "\nv = " in self.body else ["u"]

    @property
    def text(self):
        step = f"dt = {self.dt}" if self.dt else ""
        return (
            f"[grid]\npoints = [{self.points}]\nx = [{-self.half_box}, {self.half_box}]\n"
            f"[output]\nfields = []\n{self.body}\n"
            f'method = "{self.method}"\nduration = {self.duration}\n{step}\n'
        )

    def refined(self, finer, wider):
        """The deck with odd multiples of its points, so that it keeps the points it had."""
        wider = 1 if self.box_matters else wider
        return replace(
            self,
            points=self.points * finer * wider,
            half_box=self.half_box * wider,
            dt=self.duration / 4000,
            method="split_step" if self.is_condensate else self.method,
        )


def spread(rng, least, most):
    return float(f"{math.exp(rng.uniform(math.log(least), math.log(most))):.3g}")


def condensate(rng, body, half_box, duration, box_matters=False):
    method = rng.choice(["split_step", "split_step4", "stencil"], p=[0.7, 0.1, 0.2])
    dt = None if rng.random() < 0.15 else spread(rng, 2e-3, 0.5)
    points = int(rng.choice([24, 32, 48, 64, 96, 128, 256]))
    return Deck(body, points, half_box, duration, dt, str(method), box_matters)


def trap(rng):
    body = f"""[gpe]
potential = "x^2/2 + {spread(rng, 1e-3, 0.05)}*x^4 - {rng.choice([0, 1])}*x*sin(0.7*t)"
g = {spread(rng, 0.3, 100)}
[initial]
psi = "exp(-(x - {spread(rng, 0.2, 3)})^2/{spread(rng, 1, 6)})"
[[stage]]"""
    return condensate(rng, body, spread(rng, 4, 16), spread(rng, 1, 8))


def lattice(rng):
    body = f"""[gpe]
potential = "x^2/8 + {spread(rng, 1, 20)}*sin({spread(rng, 1, 5)}*x)^2"
g = {spread(rng, 0.3, 20)}
[initial]
psi = "exp(-(x - 1)^2/4)"
[[stage]]"""
    return condensate(rng, body, spread(rng, 5, 16), spread(rng, 0.5, 4))


def wall(rng):
    speed = spread(rng, 1, 4)
    width = spread(rng, 0.2, 2)
    shape = rng.choice([f"exp(-x^2/{width}^2)", f"(abs(x) < {width})"])
    body = f"""[gpe]
potential = "{spread(rng, 2, 1000)}*{shape}"
[initial]
psi = "exp(-(x + 6)^2/2 + {speed}*i*x)"
[[stage]]"""
    return condensate(rng, body, spread(rng, 12, 24), round(8 / speed, 2))


def kick(rng):
    body = f"""[gpe]
potential = "x^2/2"
g = {spread(rng, 1, 200)}
[[stage]]
kind = "ground_state"
[[stage]]
apply = {{ psi = "psi*exp({spread(rng, 0.3, 10)}*i*x)" }}"""
    return condensate(rng, body, spread(rng, 5, 20), spread(rng, 1, 15))


def release(rng):
    body = f"""[parameters]
on = 1
[gpe]
potential = "on*x^2/2"
g = {spread(rng, 0.3, 100)}
[[stage]]
kind = "ground_state"
[[stage]]
set = {{ on = 0 }}"""
    return condensate(rng, body, spread(rng, 6, 30), spread(rng, 0.5, 6))


def mixture(rng):
    g = spread(rng, 1, 50)
    across = round(g * rng.uniform(0.5, 1.5), 2)
    rabi = spread(rng, 0.1, 5)
    body = f"""[gpe]
components = 2
potential = "x^2/2"
g = [[{g}, {across}], [{across}, {g}]]
coupling = [[0, {rabi}], [{rabi}, 0]]
[initial]
psi1 = "exp(-(x - 1)^2/2)"
psi2 = "exp(-(x + {spread(rng, 0.5, 2)})^2/3)"
[[stage]]"""
    return condensate(rng, body, spread(rng, 4, 14), spread(rng, 1, 5))


def reaction_and_diffusion(rng):
    diffusion = f"{spread(rng, 0.01, 2)}*laplacian"
    rate = spread(rng, 0.3, 10)
    equations, initial = [
        (f'u = "{diffusion}(u) + {rate}*u*(1 - u)"', 'u = "0.3/(1 + x^2)"'),
        (f'u = "{diffusion}(u) + {rate}*(u - u^3)"', 'u = "0.1*sin(pi*x/5) + 0.03"'),
        (
            f'u = "{diffusion}(u) + {rate}*(1 - 4*u + u^2*v)"\n'
            f'v = "{diffusion}(v) + {rate}*(3*u - u^2*v)"',
            'u = "1 + 0.3*cos(pi*x/5)"\nv = 2',
        ),
        (f'u = "{diffusion}(u) - {rate}*u^2"', 'u = "2*exp(-x^2)"'),
    ][rng.integers(4)]
    body = f'[boundary]\nx = "periodic"\n[equations]\n{equations}\n[initial]\n{initial}\n[[stage]]'
    points = int(rng.choice([16, 24, 32, 48, 64, 128]))
    dt = None if rng.random() < 0.15 else spread(rng, 0.01, 2)
    method = str(rng.choice(["stencil", "spectral"]))
    return Deck(body, points, 10, round(spread(rng, 2, 12) / rate, 2), dt, method, True)


KINDS = [trap, lattice, wall, kick, release, mixture, reaction_and_diffusion]


def careless_deck(seed):
    return KINDS[seed % len(KINDS)](np.random.default_rng(seed))
