"""What the spectral method of [equations] cannot get right is refused or stopped."""

import pytest

from harness import errors, settings
from systems import box, spectral, write

FRONT = {
    "grid": box(256, ends=(-100, 100)),
    "equations": {"u": "laplacian(u) + u - u^3"},
    "initial": {"u": "exp(-x^2/8)"},
    "stage": [spectral(600, 0.25)],
}
HELD = "boundary.x={u={value=0}}"
# The changes to FRONT, the exit status, and a part of the message.
OUTCOMES = {
    "rounding that saturates between checks": ([], 3, 'Use method = "stencil"'),
    "rounding under adaptive steps": (
        ["stage=[{duration=50, method='spectral'}]"],
        3,
        'Use method = "stencil"',
    ),
    "rounding that blows up between checks": (
        ["equations.u=laplacian(u) + u - u^2", "stage.1.dt=2"],
        3,
        'Use method = "stencil"',
    ),
    "rounding that grows on in a later stage": (
        ["stage=[{duration=20, dt=0.25, method='spectral'}, {duration=20, dt=0.25}]"],
        3,
        "in the earlier stages too",
    ),
    "rounding about a state other than 0": (
        [
            "equations.u=laplacian(u) - u*(1 - u)",
            "initial.u=1 - exp(-x^2/8)",
            "stage.1.duration=45",
        ],
        3,
        "near an unstable state",
    ),
    "rounding about a state between two others": (
        ["equations.u=laplacian(u) + sin(u - 0.7)", "initial.u=0.7 + exp(-x^2/8)"],
        3,
        "near an unstable state",
    ),
    "a front into 1 that stops in time": (
        [
            "equations.u=laplacian(u) - u*(1 - u)",
            "initial.u=1 - exp(-x^2/8)",
            "stage.1.duration=20",
        ],
        0,
        "",
    ),
    "a state that a second field keeps stable": (
        [
            "equations={u='laplacian(u) + 1 - 2.5*u + u^2*v', v='laplacian(v) + 1.5*u - u^2*v'}",
            "initial={u='1 + exp(-x^2/8)/4', v=1.5}",
            "stage.1.duration=200",
        ],
        0,
        "",
    ),
    "a membrane": (["equations.u=diffuse(abs(x - 5) > 2, u)"], 2, "leaks through such a barrier"),
    "a membrane that closes later": (
        ["equations.u=dx(if(t > 1, abs(x - 5) > 2, 1)*(1 + u)*dx(u))"],
        2,
        "leaks through such a barrier",
    ),
    "a layer that conducts less": (
        ["equations.u=diffuse(if(abs(x - 9) > 4, 1, 0.2), u)", "stage.1.duration=10"],
        0,
        "",
    ),
    "a front that stops in time": (["stage.1.duration=20"], 0, ""),
    "a front that fills the box in time": (["grid.x=[-30,30]"], 0, ""),
    "growth that diffusion defeats": (
        ["equations.u=5*laplacian(u) + (0.4*exp(-(x - 60)^2/4) - 0.2)*u + exp(-x^2/8) - u^3"],
        0,
        "",
    ),
    "a start that dealiasing removes": (
        ["equations.u=-u*dx(u)/1e6", "initial.u=cos(pi*x)"],
        2,
        "does not resolve the start",
    ),
    "a source that dealiasing removes": (
        ["equations.u=laplacian(u) - u*dx(u) + 10*cos(pi*x)", "stage.1.duration=1"],
        3,
        "does not resolve the sources",
    ),
    "a source over a divisor that dealiasing removes": (
        ["equations.u=-u*dx(u) + (cos(pi*x) - u)/(2 + cos(pi*x/10))"],
        2,
        "waves that dealiasing removes",
    ),
    "a coefficient that dealiasing removes": (
        ["equations.u=-u*dx(u) + cos(pi*x)*exp(-u)"],
        2,
        "waves that dealiasing removes",
    ),
    "the same without dealiasing": (
        ["equations.u=laplacian(u) + 0.01*cos(pi*x)*exp(-u)", "stage.1.duration=1"],
        0,
        "",
    ),
    "a wall with a value": (["boundary.x={u={value=1}}"], 2, "insulated or hold 0"),
    "unlike walls": (["boundary={x_min={u={value=0}}, x_max='insulated'}"], 2, "both faces"),
    "a drift against a closed wall": (
        ["boundary.x=closed", "equations.u=laplacian(u) - dx(u)"],
        2,
        "insulated or hold 0",
    ),
    "diffusion between closed walls": (["boundary.x=closed", "stage.1.duration=1"], 0, ""),
    "a drift through insulated walls": (
        ["boundary.x=insulated", "equations.u=laplacian(u) - dx(u)", "initial.u=1 + x/100"],
        3,
        '"closed"',
    ),
    "a kink at a wall": (
        ["boundary.x=insulated", "equations.u=laplacian(u*(2 + x/100))"],
        2,
        "no cosine or sine series",
    ),
    "a kink under two first derivatives": (
        ["boundary.x=open", "equations.u=dx(dx(u*(2 + x/100)))"],
        2,
        "no cosine or sine series",
    ),
    "an odd symbol between walls": (
        [HELD, "output.maxima={h='fourier(i*sign(kx), u)'}"],
        2,
        "no cosine or sine series",
    ),
    "a symbol with a pole": (["equations.u=fourier(log(kx^2 - 1), u)"], 2, "symbol"),
    "a symbol of position": (["equations.u=fourier(x*k2, u)"], 2, "may depend only on kx"),
    "a wavenumber outside a symbol": (["equations.u=-k2*u"], 2, "in the symbol of fourier()"),
}


@pytest.mark.parametrize("case", OUTCOMES)
def test_what_the_series_cannot_get_right_is_stopped(work, case):
    changes, status, message = OUTCOMES[case]
    write(work, output={"fields": []}, **FRONT)
    result = work.call(work.deck, *settings(*changes), "--device", "cpu")
    assert result.returncode == status, result.stderr
    assert message in "".join(errors(result))
