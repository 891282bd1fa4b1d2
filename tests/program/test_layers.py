"""Includes point one way, and each header opens with its job."""

import re

import pytest

from harness import ROOT

# Each layer's folders, from the lowest. A file may include from its own folder and from earlier
# entries. Folders that share an entry may not include each other.
FOLDERS = {
    "kernels": [
        "base",
        "formula",
        ".",
        "cpu cuda/device",
        "cuda/plan",
        "cuda/codegen cuda/runtime",
        "cuda",
    ],
    "solvers": [
        "base",
        "dense mesh",
        "comm",
        "fields",
        "exec",
        "stage",
        "averaging operators linear observe observe/vortices",
        "integrators problem",
        "gpe/core",
        "gpe/evolution gpe/ground_state",
        "gpe/modes",
        "heat/core",
        "heat/averaging",
        "heat/balance heat/probes",
        "heat/stage",
        "heat/evolution heat/steady",
        "gpe heat equations",
    ],
    "io": ["file resample", "hdf5 vtk", "series", "run deck"],
    "app": ["setup", "output", "driver", "ensemble", "bench", "selftest", "cli", "."],
}
LEVELS = {
    ROOT / layer / folder: level
    for level, (layer, entry) in enumerate(
        (layer, entry) for layer, entries in FOLDERS.items() for entry in entries
    )
    for folder in entry.split()
}

# The libraries and back ends that each layer may not include. The deck reader runs one FFT on the
# CPU back end, for noise(k_max).
FORBIDDEN = {
    "kernels": r"mpi\.h|hdf5|toml",
    "solvers": r"kernels/(cpu|cuda)/|hdf5|toml|cuda|cufft|fftw|fstream",
    "io": r"kernels/(cuda/|cpu/(?!backend\.hpp))|cuda|cufft|fftw",
    "app": r"toml|mpi\.h",
}


def sources(layer):
    found = [path for path in (ROOT / layer).rglob("*") if path.suffix in (".cpp", ".hpp", ".cuh")]
    assert found
    return found


def includes(source):
    return re.findall(r'^\s*#\s*include\s*[<"](.*)[>"]', source.read_text(), flags=re.M)


@pytest.mark.parametrize("layer", FOLDERS)
def test_a_folder_includes_only_what_lies_below_it(layer):
    for source in sources(layer):
        assert source.parent in LEVELS, f"give {source.parent} a place in FOLDERS"
        for header in includes(source):
            assert not re.match(FORBIDDEN[layer] + r"|tests/|\.\.", header), (source, header)
            folder = (ROOT / header).parent
            if (ROOT / header).is_file() and folder != source.parent:
                assert LEVELS[folder] < LEVELS[source.parent], (source, header)


def test_toml_does_not_reach_app_through_other_headers():
    pending, seen = sources("app"), set()
    while pending:
        if (source := pending.pop()) not in seen and source.is_file():
            seen.add(source)
            assert "#include <toml" not in source.read_text(), source
            pending += [ROOT / header for header in includes(source)]
    assert ROOT / "io/deck/deck.hpp" in seen


@pytest.mark.parametrize("layer", FOLDERS)
def test_each_header_opens_with_a_comment(layer):
    headers = [source for source in sources(layer) if source.suffix != ".cpp"]
    assert [header for header in headers if not header.read_text().startswith("// ")] == []
