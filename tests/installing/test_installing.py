"""Installed copies, used outside the checkout. pip fetches the Python package's dependencies."""

import os
import re
import shutil
import subprocess
import sys
import tarfile
import tomllib

import pytest

from harness import MPIEXEC, PROGRAM, ROOT

BUILD = PROGRAM.parent
CACHE = BUILD / "CMakeCache.txt"
UNSET = ("PYTHONPATH", "LD_LIBRARY_PATH", "DISPLAY", "QUENCH")
CLEAN = {name: value for name, value in os.environ.items() if name not in UNSET}


def call(*words, cwd):
    result = subprocess.run(
        list(map(str, words)), cwd=cwd, env=CLEAN, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def require_mounts():
    if subprocess.run(["unshare", "-rm", "true"], capture_output=True).returncode != 0:
        pytest.skip("this system does not let a user mount folders")


def without_the_checkout(*words):
    """Empty folders hide it and the build."""
    require_mounts()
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


@pytest.fixture(scope="module")
def tools(tmp_path_factory):
    """The bin/ of a Python environment, which is never activated."""
    place = tmp_path_factory.mktemp("python")
    call(sys.executable, "-m", "venv", place, cwd=place)
    return place / "bin"


@pytest.fixture(scope="module")
def wheel(tools, tmp_path_factory):
    """pip builds it in a copy of the build directory, which is mounted in that directory's place.
    So it finds the objects compiled, and changes nothing that other tests use.
    """
    require_mounts()
    place = tmp_path_factory.mktemp("wheel")
    others = shutil.ignore_patterns("tests", "paraview", "nvrtc", "sanitized", "lint", "linters")
    shutil.copytree(BUILD, place / "build", ignore=others, symlinks=True)
    generator = re.search("^CMAKE_GENERATOR:INTERNAL=(.*)", CACHE.read_text(), flags=re.M)[1]
    build_type = re.search("^CMAKE_BUILD_TYPE:STRING=(.*)", CACHE.read_text(), flags=re.M)[1]
    settings = [
        f"build-dir={BUILD}",
        f"cmake.args=-G{generator}",
        f"cmake.build-type={build_type}",
        "cmake.define.QUENCH_TESTS=OFF",
    ]
    pip = [tools / "pip", "wheel", "--no-deps", ROOT, *(f"--config-settings={s}" for s in settings)]
    mount = 'mount --bind build "$1" && shift && exec "$@"'
    call("unshare", "-rm", "sh", "-c", mount, "sh", BUILD, *pip, cwd=place)
    shutil.rmtree(place / "build")
    return next(place.glob("quench-*-py3-none-linux_*.whl"))


def pip_install(tools, what):
    call(tools / "pip", "uninstall", "--yes", "quench", cwd=tools)
    call(tools / "pip", "install", what, cwd=tools)
    return next(tools.parent.glob("lib/*/site-packages/quench"))


def test_a_wheel_does_the_main_job_with_the_checkout_gone(tools, wheel, tmp_path):
    pip_install(tools, wheel)
    deck = tools.parent / "share/quench/examples/nafems_t3.toml"
    script = (
        "import quench, sys\n"
        "run = quench.simulate(sys.argv[1], {'grid.points': [100]}, output='bar.out', ranks=2)\n"
        "print(run.summary['ranks'], run.diagnostics['inside'].iloc[-1])"
    )
    printed = call(*without_the_checkout(tools / "python", "-c", script, deck), cwd=tmp_path)
    assert [*map(float, printed.split())] == pytest.approx([2, 36.6], abs=0.05)
    call(*without_the_checkout(tools / "quench-post", "report", "bar.out"), cwd=tmp_path)
    assert "<img" in (tmp_path / "bar.out/report.html").read_text()
    version = call(tools / "quench-post", "--version", cwd=tmp_path).split()[-1]
    assert wheel.name.startswith(f"quench-{version}-")
    assert call(tools / "quench", "info", cwd=tmp_path).startswith(f"Quench {version},")


def test_the_installed_package_passes_its_tests_on_the_newest_libraries(tools, wheel, tmp_path):
    pip_install(tools, wheel)
    call(tools / "pip", "install", "pytest", cwd=tmp_path)
    options = ["-o", "pythonpath=tests/program", "-p", "no:cacheprovider"]
    tests = [tools / "pytest", *options, ROOT / "tests/postprocess"]
    assert " passed" in call("env", f"QUENCH={PROGRAM}", *tests, cwd=tmp_path)


def test_pip_installs_the_python_package_alone_from_git(tools, tmp_path):
    repository = tmp_path / "repository"
    leftovers = shutil.ignore_patterns("build", "*.egg-info", "__pycache__")
    shutil.copytree(ROOT / "postprocess", repository / "postprocess", ignore=leftovers)
    sources = {path.relative_to(repository / "postprocess") for path in repository.rglob("*.*")}
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.org"]
    for words in (["init"], ["add", "."], ["commit", "-m", "Copy"]):
        call(*git, *words, cwd=repository)
    package = pip_install(tools, f"git+{repository.as_uri()}#subdirectory=postprocess")
    shutil.rmtree(repository)
    assert [path.name for path in sources if not (package.parent / path).exists()] == [
        "pyproject.toml"
    ]
    assert not (tools / "quench").exists()
    call(PROGRAM, ROOT / "inputs/heat_sink.toml", "--set", "grid.points=[40,21,27]", cwd=tmp_path)
    call(*without_the_checkout(tools / "quench-post", "report", "heat_sink.out"), cwd=tmp_path)
    assert (tmp_path / "heat_sink.out/report.html").read_text().count("<img") == 4


def test_both_ways_to_install_describe_the_same_package():
    whole, alone = (
        tomllib.loads((folder / "pyproject.toml").read_text())["project"]
        for folder in (ROOT, ROOT / "postprocess")
    )
    for key in ("name", "requires-python", "dependencies", "scripts"):
        assert whole[key] == alone[key]


def test_a_missing_library_is_named_with_its_package(tmp_path):
    hidden = [f"-DCMAKE_DISABLE_FIND_PACKAGE_{name}=ON" for name in ("fmt", "HDF5", "VTK")]
    words = ["cmake", "-S", ROOT, "-B", tmp_path, *hidden]
    errors = subprocess.run(words, capture_output=True, text=True).stderr
    assert "fmt 9 (libfmt-dev)" in errors
    assert "parallel HDF5 (libhdf5-openmpi-dev)" in errors
    assert "apt-get install libhdf5-openmpi-dev libfmt-dev" in errors
