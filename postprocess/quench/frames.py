"""Opens a snapshot, a view's frame or a state as an xarray Dataset."""

import re
from collections.abc import Callable
from functools import partial
from pathlib import Path

import h5py
import numpy as np
import xarray as xr

from quench.axes import AXES, CARTESIAN, FACES_SUFFIX
from quench.ensemble import MEMBER, Ensemble
from quench.ensemble_frames import labelled, mean_of_members, with_numbered_arrays_joined
from quench.errors import QuenchError, reading, require_known
from quench.file_versions import OpenedFile
from quench.formats import require_known_format
from quench.lazy import Array, Key, derived, on_demand, total_of

_PARTS: dict[str, Callable[[Array], Array]] = {"abs": np.abs, "re": np.real, "im": np.imag}
_PART_OF_FIELD = re.compile(rf"({'|'.join(_PARTS)})\((\w+)\)")


def open_frame(
    path: Path, components: int = 1, ensemble: Ensemble | None = None, first_axis: str = ""
) -> xr.Dataset:
    """Reads the metadata of an .h5, .pvti or .pvtr file. Values are read when they are used.

    A run that is not a condensate has 0 components, so its `psi` or `phase` is an ordinary field.
    `first_axis` names an axis before the grid's, if the file itself does not.
    """
    source = OpenedFile(path)
    with source.reading():
        if path.suffix in (".pvti", ".pvtr"):
            from quench.vtk_files import open_pieces  # VTK is slow to import

            frame = open_pieces(source)
            frame = with_numbered_arrays_joined(frame, ensemble) if ensemble else frame
        else:
            frame = _open_hdf5(source, first_axis)
        about = {key: int(frame.attrs[key]) for key in ("stage", "step")}
        geometry = str(frame.attrs.get("geometry", CARTESIAN))
        frame.attrs = about | {"view": frame.attrs.get("view", ""), "geometry": geometry}
        if geometry != CARTESIAN and "x" in frame.dims:
            frame["x"].attrs["geometry"] = geometry
    if ensemble:  # a scanned parameter's name belongs to its dimension
        frame = frame.rename_vars({n: f"{n}_field" for n in ensemble.scan if n in frame.data_vars})
    stored = " ".join(map(str, frame.data_vars))  # not every netCDF writer takes a list
    frame.attrs |= {"path": str(path), "stored": stored, "components": components}
    if ensemble and ensemble.count > 1 and MEMBER not in frame.dims:
        frame.attrs["mean"] = 1
    if components:
        frame = frame if is_sum(frame) or is_mean(frame) else _with_both_forms_of_psi(frame)
        frame = _with_total_density(frame)
    if ensemble is None:
        return frame
    with reading(path):
        frame = labelled(frame, ensemble)
    if ensemble.selection.averaged and MEMBER in frame.dims:
        phases = [name for name in of_components(frame, "phase") if name in frame]
        return mean_of_members(frame.drop_vars(phases)).assign_attrs(mean=1)
    return frame


def stored_in(frame: xr.Dataset) -> list[str]:
    """The fields that the frame's file holds, without those derived from them."""
    return str(frame.attrs["stored"]).split()


def is_sum(frame: xr.Dataset) -> bool:
    return str(frame.attrs["view"]).startswith("sum")


def is_mean(frame: xr.Dataset) -> bool:
    """Whether the fields are means over several members, which are no member's state."""
    return "mean" in frame.attrs


def ensemble_dims(frame: xr.Dataset) -> list[str]:
    """`member` and the scanned parameters, as far as they are dimensions of the frame."""
    return [str(name) for name in frame.dims if name not in (*AXES, "t")]


def require_single(frame: xr.Dataset) -> None:
    if dims := ensemble_dims(frame):
        raise QuenchError(
            f"the frame still varies with {', '.join(dims)}; take it from run.select(...), "
            "or from run.averaged() for the mean of the members"
        )


def has_field(frame: xr.Dataset, name: str) -> bool:
    part = _PART_OF_FIELD.fullmatch(name)
    return name in frame.data_vars or (part is not None and part[2] in frame.data_vars)


def field_of(frame: xr.Dataset, name: str) -> xr.DataArray:
    """A field, or a part of one: `abs(A)`, `re(A)` or `im(A)`."""
    if name in frame.data_vars or not (part := _PART_OF_FIELD.fullmatch(name)):
        require_known("field", [name], frame.data_vars)
        return frame[name]
    whole = field_of(frame, part[2])
    return xr.DataArray(derived(_PARTS[part[1]], whole.variable), whole.coords, name=name)


def whole_of(name: str) -> str:
    """The field that a name such as `abs(A)` is a part of, or else the name itself."""
    return part[2] if (part := _PART_OF_FIELD.fullmatch(name)) else name


def density_for(frame: xr.Dataset, name: str) -> str | None:
    """The density that goes with a phase or a wave function, if the frame has it."""
    for prefix in ("phase", "psi"):
        density = "density" + name.removeprefix(prefix)
        if name in of_components(frame, prefix) and density in frame.data_vars:
            return density
    return None


def is_phase(frame: xr.Dataset, name: str) -> bool:
    return name in of_components(frame, "phase")


def of_components(frame: xr.Dataset, prefix: str) -> list[str]:
    """The names of a condensate's `psi`, `density` or `phase`. Parameters may look like them."""
    components = frame.attrs["components"]
    return [prefix + suffix for suffix in suffixes(components)] if components else []


def family_of(name: str) -> str:
    """The name without a component's number."""
    return name.rstrip("0123456789")


def suffixes(components: int) -> list[str]:
    """What follows `psi`, `density` and `phase` in the names of each component's fields."""
    return [str(number + 1) for number in range(components)] if components > 1 else [""]


def _read_hdf5(source: OpenedFile, name: str, key: Key) -> Array:
    with source.reading(), h5py.File(source.path, locking=False) as file:
        return np.asarray(file[name][key])


def _read_axis(file: h5py.File, axis: str) -> xr.Variable:
    about = dict(file[axis].attrs)
    if axis + FACES_SUFFIX in file:
        about["faces"] = file[axis + FACES_SUFFIX][:]
    return xr.Variable(axis, file[axis][:], about)


def _open_hdf5(source: OpenedFile, usual_first_axis: str) -> xr.Dataset:
    with h5py.File(source.path, locking=False) as file:
        metadata = file.attrs
        require_known_format(source.path, metadata["format"])
        axes = [axis for axis in reversed(AXES) if axis in file]
        first_axis = list(filter(None, [metadata.get("first_axis", usual_first_axis)]))
        fields = {
            name: on_demand(
                first_axis + axes if stored.ndim > len(axes) else axes,
                stored.shape,
                stored.dtype,
                partial(_read_hdf5, source, name),
            )
            for name, stored in file.items()
            if isinstance(stored, h5py.Dataset)
            and name.removesuffix(FACES_SUFFIX) not in (*AXES, *first_axis)
        }
        coordinates = {axis: _read_axis(file, axis) for axis in axes}
        coordinates |= {axis: metadata[axis] for axis in AXES if axis in metadata}
        return xr.Dataset(fields, coordinates | {"t": metadata["time"]}, dict(metadata))


def _density(psi: Array) -> Array:
    return np.asarray(psi.real**2 + psi.imag**2)


def _psi(density: Array, phase: Array) -> Array:
    return np.asarray(np.sqrt(density) * np.exp(1j * phase))


def _with_both_forms_of_psi(frame: xr.Dataset) -> xr.Dataset:
    stored = {str(name): frame[name].variable for name in frame.data_vars}
    found = {}
    for suffix in suffixes(frame.attrs["components"]):
        psi, density, phase = (prefix + suffix for prefix in ("psi", "density", "phase"))
        if psi in stored and stored[psi].dtype.kind == "c":
            found[density] = derived(_density, stored[psi])
            found[phase] = derived(np.angle, stored[psi])
        elif phase in stored and density in stored:
            found[psi] = derived(_psi, stored[density], stored[phase])
    return frame.assign({name: values for name, values in found.items() if name not in stored})


def _with_total_density(frame: xr.Dataset) -> xr.Dataset:
    names = of_components(frame, "density")
    if "density" in frame or not all(name in frame for name in names):
        return frame
    return frame.assign(density=total_of(*(frame[name].variable for name in names)))
