"""Installed copies, used outside the checkout. pip fetches the Python package's dependencies."""

import os
import shutil
import subprocess
import sys
import tarfile

import pytest

from harness import MPIEXEC, PROGRAM, ROOT

BUILD = PROGRAM.parent
CLEAN = {
    k: v for k, v in os.environ.items() if k not in ("PYTHONPATH", "LD_LIBRARY_PATH", "DISPLAY")
}


def call(*words, cwd):
    result = subprocess.run(
        list(map(str, words)), cwd=cwd, env=CLEAN, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def without_the_checkout(*words):
    """Empty folders hide it and the build, if the system lets a user mount them."""
    if subprocess.run(["unshare", "-rm", "true"], capture_output=True).returncode != 0:
        pytest.skip("this system does not let a user hide the checkout")
    hide = 'mount -t tmpfs none "$1" && mount -t tmpfs none "$2" && shift 2 && exec "$@"'
    return ["unshare", "-rm", "sh", "-c", hide, "sh", BUILD, ROOT, *words]


def install(place):
    call("cmake", "--install", BUILD, "--prefix", place / "my prefix", cwd=place)
    return place / "my prefix"


def pack(place, kind):
    call("cpack", "--config", BUILD / "CPackConfig.cmake", "-G", kind, "-B", place, cwd=place)


def unpack_archive(place):
    pack(place, "TGZ")
    (archive,) = place.glob("quench-*.tar.gz")
    with tarfile.open(archive) as file:
        file.extractall(place / "unpacked")
    return next((place / "unpacked").iterdir())


def unpack_deb(place):
    pack(place, "DEB")
    (package,) = place.glob("quench_*.deb")
    assert "libhdf5-openmpi" in call("dpkg", "--field", package, "Depends", cwd=place)
    call("dpkg", "-x", package, "unpacked", cwd=place)
    return place / "unpacked/usr"


@pytest.mark.parametrize("way", [install, unpack_archive, unpack_deb])
def test_the_program_runs_its_examples_with_the_checkout_gone(tmp_path, way):
    prefix = way(tmp_path)
    examples = prefix / "share/quench/examples"
    assert {p.name for p in examples.iterdir()} == {
        p.name for p in ROOT.glob("inputs/*.*") if p.is_file()
    }
    run = [MPIEXEC, "-n", 2, prefix / "bin/quench", examples / "nafems_t3.toml"]
    call(*without_the_checkout(*run), cwd=tmp_path)
    last_row = (tmp_path / "nafems_t3.out/diagnostics.csv").read_text().splitlines()[-1]
    assert float(last_row.split(",")[-1]) == pytest.approx(36.6, abs=0.05)


def build_wheel(pip, repository):
    call(pip, "wheel", "--no-deps", repository / "postprocess", cwd=repository.parent)
    return next(repository.parent.glob("quench-*.whl"))


def commit(pip, repository):
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.org"]
    for words in (["init"], ["add", "."], ["commit", "-m", "Copy"]):
        call(*git, *words, cwd=repository)
    return f"git+{repository.as_uri()}#subdirectory=postprocess"


@pytest.fixture(scope="module")
def tools(tmp_path_factory):
    place = tmp_path_factory.mktemp("python")
    call(sys.executable, "-m", "venv", place, cwd=place)
    return place / "bin"


def pip_install(tools, way, place):
    repository = place / "repository"
    leftovers = shutil.ignore_patterns("build", "*.egg-info", "__pycache__")
    shutil.copytree(ROOT / "postprocess", repository / "postprocess", ignore=leftovers)
    call(tools / "pip", "uninstall", "--yes", "quench", cwd=place)
    call(tools / "pip", "install", way(tools / "pip", repository), cwd=place)
    shutil.rmtree(repository)


@pytest.mark.parametrize("way", [build_wheel, commit])
def test_pip_installs_a_working_command(tools, tmp_path, way):
    pip_install(tools, way, tmp_path)
    call(PROGRAM, ROOT / "inputs/heat_sink.toml", "--set", "grid.points=[40,21,27]", cwd=tmp_path)
    call(*without_the_checkout(tools / "quench-post", "report", "heat_sink.out"), cwd=tmp_path)
    assert (tmp_path / "heat_sink.out/report.html").read_text().count("<img") == 4
    version = call(tools / "quench-post", "--version", cwd=tmp_path).split()[-1]
    assert call(PROGRAM, "info", cwd=tmp_path).startswith(f"Quench {version},")
    (package,) = tools.parent.glob("lib/*/site-packages/quench")
    assert (package / "py.typed").exists()
    assert (package / "scripts/open_in_paraview.py").exists()


def test_the_installed_package_passes_its_tests_on_the_newest_libraries(tools, tmp_path):
    pip_install(tools, build_wheel, tmp_path)
    call(tools / "pip", "install", "pytest", cwd=tmp_path)
    options = ["-o", "pythonpath=tests/program", "-p", "no:cacheprovider"]
    assert " passed" in call(tools / "pytest", *options, ROOT / "tests/postprocess", cwd=tmp_path)
