"""Ensembles that the program has run: their dimensions, selections, pictures and commands."""

import shutil

import h5py
import numpy as np
import pytest
import xarray as xr

import quench
from harness import PLATE, SPREAD, Workspace, settings
from quench.pictures.diagnostics import draw_diagnostics
from quench.pictures.fields import draw_fields
from quench.pictures.scans import draw_scan, scan_of

# Each member is u = (b + noise) exp(-a t), so the files tell which member is where.
FIELD = SPREAD.replace("a = 1", "a = 1\nb = 0")
DECAY = [
    "grid.points=[6,4]",
    "equations.u=-a*u",
    "initial.u=b + noise()",
    "checks=false",
    "stage.1.method=stencil",
    "output={snapshot_every=0.05, precision='double', views={cut={y=1}}}",
]
A, B, COUNT = [1, 3], [10, 20, 40], 3
SCAN = f"ensemble={{count={COUNT}, scan={{a={A}, b={B}}}}}"
WAVE = """\
[parameters]
m = 1
[grid]
points = [16]
x = [0, "2*pi"]
[gpe]
mass = "m"
[initial]
psi = "3 + vacuum_noise()"
normalize = false
[ensemble]
count = 5
[[stage]]
duration = 0.01
dt = 0.005
[output]
fields = ["psi", "density"]
precision = "double"
"""
DECKS = {
    "means": (FIELD, [*DECAY, SCAN]),
    "members": (FIELD, [*DECAY, SCAN, "output.members=true"]),
    "alone": (FIELD, [*DECAY, "parameters.a=3", "parameters.b=20", "seed=14"]),
    "wave": (WAVE, []),
    "taken": (FIELD, [*DECAY, SCAN, "output.maxima.u_mean_error=7"]),
    "masses": (WAVE, ["ensemble={scan={m=[1,2]}}"]),
    "part": (
        PLATE,
        [
            "heat={conductivity=1, source='a', solid='x < a/4'}",
            "boundary.x_min={temperature=0}",
            "stage=[{kind='steady_state'}]",
            "ensemble.scan={a=[1,2,3]}",
        ],
    ),
}


@pytest.fixture(scope="module")
def ensembles(tmp_path_factory):
    made = {}

    def named(name):
        if name not in made:
            deck, overrides = DECKS[name]
            work = Workspace(tmp_path_factory.mktemp(name), deck)
            made[name] = quench.load(work.run(*overrides).directory)
        return made[name]

    return named


def test_members_and_parameters_are_dimensions(ensembles):
    run = ensembles("members")
    u = run.snapshots["u"]
    assert u.dims == ("t", "a", "b", "member", "y", "x")
    assert run.views["cut"][-1].u.dims == ("a", "b", "member", "x")
    assert u.member_number.values.ravel().tolist() == list(range(1, 19))
    expected = u.isel(t=0, drop=True) * np.exp(-u.a * u.t)
    xr.testing.assert_allclose(u, expected.transpose(*u.dims), rtol=1e-7)
    assert np.abs(u.isel(t=0).mean(["x", "y"]) - u.b).max() < 1

    columns = run.member_columns().u_mean
    assert columns.dims == ("a", "b", "member", "t")
    assert columns[..., -1].values == pytest.approx(run.state().u.mean(["x", "y"]).values)
    xr.testing.assert_allclose(run.columns().u_mean, columns.mean("member"))
    errors = columns.std("member", ddof=1) / np.sqrt(COUNT)
    xr.testing.assert_allclose(run.columns().u_mean_error, errors)


@pytest.mark.parametrize(
    "key", [np.s_[1, 2, 0], np.s_[:, 1], np.s_[:, ::2, 1:, 2], np.s_[:, :, 1, ::-1], np.s_[:, :0]]
)
def test_any_part_of_a_state_is_read_by_itself(ensembles, key):
    run = ensembles("means")
    with h5py.File(run.directory / "state_1.h5") as file:
        whole = file["u"][:].reshape(2, 3, COUNT, 4, 6)
    assert np.array_equal(run.state().u[key].values, whole[key])


def test_the_means_of_members_are_the_programs_means(ensembles):
    means = ensembles("means").snapshots[-1].u
    assert means.dims == ("a", "b", "y", "x")
    averaged = ensembles("members").select(a=3, b=20).averaged().snapshots[-1].u
    xr.testing.assert_allclose(averaged, means.sel(a=3, b=20))


def test_vtk_files_give_the_same_frames(ensembles, tmp_path, needs_vtk):
    for name in ("means", "members"):
        deck, overrides = DECKS[name]
        (tmp_path / name).mkdir()
        other = Workspace(tmp_path / name, deck).run(*overrides, "output.format=vtk").directory
        ours, theirs = ensembles(name).snapshots["u"], quench.load(other).snapshots["u"]
        xr.testing.assert_allclose(ours, theirs)
        xr.testing.assert_allclose(ours[1, :, 2, ..., 1], theirs[1, :, 2, ..., 1])


def test_a_member_is_its_own_run(ensembles, post):
    run, alone = ensembles("members").directory, ensembles("alone").directory
    printed = post("compare", alone, run, "--member", 14, "--tolerance", 1e-11).out
    assert all(place in printed for place in ("diagnostics", "snapshots", "views/cut", "state_1"))
    post("compare", run, alone, "--member", 13, "--tolerance", 1e-3, status=1)
    assert "same members" in post("compare", run, alone, status=2).err


def test_two_ensembles_are_compared_member_by_member(ensembles, post, tmp_path):
    run = ensembles("means").directory
    other = shutil.copytree(run, tmp_path / "other")
    assert "u_mean_error" in post("compare", run, other, "--tolerance", 0).out
    table = quench.load(other).members
    table.loc[table["member"] == 2, "u_max"] += 1
    table.to_csv(other / "members.csv", index=False)
    assert (
        "u_max in members differs" in post("compare", run, other, "--tolerance", 1e-9, status=1).out
    )
    post("compare", run, other, "--where", "a=3", "--tolerance", 1e-9)


def test_a_mean_of_psi_gives_no_density_or_phase(ensembles):
    run = ensembles("wave")
    assert set(run.snapshots[-1].data_vars) == {"psi", "density"}
    mean = run.averaged().state()
    assert set(mean.data_vars) == {"psi", "density"}
    assert mean.density.values == pytest.approx(run.snapshots[-1].density.values)
    assert (mean.density > abs(mean.psi) ** 2).all()
    with pytest.raises(quench.QuenchError, match="varies with member"):
        draw_fields(run, run.state())


def test_each_combination_has_its_own_constants_and_part(ensembles):
    assert [ensembles("masses").select(m=m).stages[1].mass for m in (1, 2)] == [(1,), (2,)]
    for a in (1, 3):
        run = ensembles("part").select(a=a)
        assert quench.energy_balance(run)[1]["power"]["source_power"] == pytest.approx(a * a / 4)
        image = draw_fields(run, run.snapshots[-1]).axes[0].images[0].get_array()
        assert (image[..., 3] > 0).mean() == a / 4


def test_means_are_drawn_in_bands_and_scans_as_curves_or_maps(ensembles):
    run = ensembles("means")
    (axes,) = draw_diagnostics(run.select(a=3), ["u_mean"]).axes
    assert [line.get_label() for line in axes.lines] == ["b = 10", "b = 20", "b = 40"]
    own = run.columns().sel(a=3, b=40)
    assert axes.lines[2].get_ydata() == pytest.approx(own.u_mean.values)
    band = axes.collections[2].get_paths()[0].vertices[:, 1]
    assert band.max() == pytest.approx(float((own.u_mean + own.u_mean_error).max()))

    exact = np.outer(np.exp(-0.1 * np.array(A)), B)
    mesh = draw_scan(run, scan_of(run, ["u_mean"])).axes[0].collections[0]
    assert np.asarray(mesh.get_array()).ravel() == pytest.approx(exact.T.ravel(), abs=0.4)
    line = draw_scan(run, scan_of(run.select(a=3), ["u_mean"], time=0)).axes[0].lines[0]
    assert line.get_ydata() == pytest.approx(B, abs=0.4)


def test_a_standard_error_gives_way_to_a_column_of_the_deck(ensembles):
    run, usual = ensembles("taken").select(a=3), ensembles("means").select(a=3)
    columns, errors = run.columns(), usual.columns().u_mean_error
    assert (columns.u_mean_error == 7).all()
    assert (columns.u_mean_error_ == errors).all()
    band = draw_diagnostics(run, ["u_mean"]).axes[0].collections[2].get_paths()[0].vertices[:, 1]
    assert band.max() == pytest.approx(float((columns.u_mean + errors).max()))
    ours, theirs = (quench.fit_power_law(scan_of(r, ["u_mean"]), "u_mean") for r in (run, usual))
    assert ours == theirs


def test_a_power_law_is_weighted_by_its_errors():
    x = np.array([1, 2, 4, 8.0])
    y = 3 * x**-0.5 * [1, 1, 1, 2]
    data = xr.Dataset(
        {"n": ("tau", y), "n_error": ("tau", y * [0.01, 0.01, 0.01, 1e4])}, {"tau": x}
    )
    fit = quench.fit_power_law(data, "n")
    assert (fit.factor, fit.exponent) == pytest.approx((3, -0.5))
    assert fit.exponent_error == pytest.approx(0.01 / (np.sqrt(2) * np.log(2)))


@pytest.mark.parametrize(
    ("name", "words", "written"),
    [
        ("means", "plot u_mean", "u_mean.png u_mean_scan.png"),
        ("means", "plot u_mean --fit --where a=3", "u_mean_fit_a=3.png"),
        ("means", "plot u --member 4", "u_state_1_member4.png"),
        ("members", "movie --where a=1 --where b=40", "fields_movie_a=1_b=40.gif"),
        ("members", "plot --view cut --history --member 4", "cut_fields_history_member4.png"),
        ("wave", "momentum", "momentum_state_1.png"),
    ],
)
def test_a_command_names_its_files_by_the_selection(ensembles, post, name, words, written):
    command, *options = words.split()
    printed = post(command, ensembles(name).directory, *options, "--dpi", 20).out
    assert [
        line.split("/")[-1] for line in printed.split() if "pictures/" in line
    ] == written.split()


def test_an_export_numbers_its_arrays(ensembles, post, tmp_path):
    from vtkmodules.util.numpy_support import vtk_to_numpy
    from vtkmodules.vtkIOXML import vtkXMLImageDataReader

    run = ensembles("members")
    post("export", run.directory, "--where", "b=20", "-o", tmp_path)
    reader = vtkXMLImageDataReader()
    reader.SetFileName(str(tmp_path / "snapshots/000002.vti"))
    reader.Update()
    arrays = reader.GetOutput().GetPointData()
    assert arrays.GetNumberOfArrays() == len(A) * COUNT
    expected = ensembles("alone").state().u.values.ravel()
    assert vtk_to_numpy(arrays.GetArray("u.14")) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("name", "words", "cause"),
    [
        ("means", "plot u", "--where a=1 --where b=10"),
        ("means", "plot --where a=2", "a is never 2; it takes 1, 3"),
        ("means", "plot --where c=2", "no scanned parameter 'c'"),
        ("means", "plot --member 19", "from 1 to 18"),
        ("means", "plot --member 1 --where a=3", "two different values of a"),
        ("means", "plot u_mean --fit", "needs one parameter"),
        ("means", "movie --member 1", "output.members = true"),
        ("means", "vortices", "only counts its vortices"),
        ("wave", "momentum --frame 0", "holds means"),
        ("wave", "plot --scan", "has no scan"),
        ("alone", "plot --member 1", "need an ensemble"),
    ],
)
def test_a_request_that_an_ensemble_cannot_meet_says_why(ensembles, post, name, words, cause):
    command, *options = words.split()
    assert cause in post(command, ensembles(name).directory, *options, status=2).err


def test_failed_members_are_reported_and_are_not_a_number(tmp_path, post):
    work = Workspace(tmp_path, FIELD)
    failing = [*DECAY, "equations.u=u^2", "initial.u=b", "ensemble.scan={b=[1,1e3,2]}"]
    result = work.call(work.deck, *settings(*failing, "output={fields=[]}"), "--output", "run")
    assert result.returncode == 3, result.stderr
    run = quench.load(tmp_path / "run")
    exact = pytest.approx([1 / 0.9, np.nan, 2 / 0.8], nan_ok=True)
    assert run.state().u.values[:, 0, 0, 0] == exact
    assert run.columns().u_mean.values[:, -1] == exact
    assert post("report", run.directory).err == ""
    page = (run.directory / "report.html").read_text()
    assert "1 of the members failed" in page
    assert "<tr><td>2</td><td>b = 1000</td><td>1</td>" in page
    assert 'alt="The scan' in page
