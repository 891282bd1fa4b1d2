"""Includes point one way: app, io, solvers, kernels."""

import re

import pytest

from harness import ROOT

# What each layer may not include.
FORBIDDEN = {
    "kernels": r"app/|io/|solvers/|mpi\.h|hdf5|toml",
    "solvers": r"app/|io/|kernels/(cpu|cuda)/|hdf5|toml|cuda|cufft|fftw|fstream",
    "io": r"app/|kernels/(cpu|cuda)/|cuda|cufft|fftw",
    "app": r"toml|mpi\.h",
}


@pytest.mark.parametrize("layer", FORBIDDEN)
def test_a_layer_includes_only_what_lies_below_it(layer):
    includes = [
        (source.name, header)
        for source in (ROOT / layer).rglob("*.*")
        for header in re.findall(r'^\s*#\s*include\s*[<"](.*)[>"]', source.read_text(), flags=re.M)
    ]
    assert includes
    assert [
        pair for pair in includes if re.match(FORBIDDEN[layer] + r"|tests/|\.\.", pair[1])
    ] == []


def test_toml_does_not_reach_app_through_other_headers():
    pending, seen = list((ROOT / "app").rglob("*.?pp")), set()
    while pending:
        if (source := pending.pop()) not in seen and source.exists():
            seen.add(source)
            assert "#include <toml" not in source.read_text(), source
            pending += [ROOT / name for name in re.findall(r'#include "(.*)"', source.read_text())]
    assert ROOT / "io/deck/deck.hpp" in seen
