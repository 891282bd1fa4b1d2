import subprocess

import pytest

from harness import CLOUD, PLATE, Workspace, command


@pytest.fixture
def work(tmp_path):
    return Workspace(tmp_path, CLOUD)


@pytest.fixture
def heat(tmp_path):
    return Workspace(tmp_path, PLATE)


@pytest.fixture(scope="session")
def info():
    return subprocess.run(command("info"), capture_output=True, text=True, check=True).stdout


@pytest.fixture(scope="session")
def needs_vtk(info):
    if "no VTK" in info:
        pytest.skip("this build has no VTK")


@pytest.fixture(scope="session")
def why_no_gpu(info):
    return next((line for line in info.splitlines() if "none" in line and "GPU" in line), None)


@pytest.fixture(params=["cpu", pytest.param("gpu", marks=pytest.mark.gpu)])
def device(request, why_no_gpu):
    if request.param == "gpu" and why_no_gpu:
        pytest.skip(f"no GPU: {why_no_gpu.split(maxsplit=1)[1]}")
    return request.param
