"""The commands of quench-post for Bogoliubov modes. Their docstrings are their help."""

from argparse import Namespace

import xarray as xr

from quench.command_output import Targets, save_picture, write_table
from quench.excitations import Excitation
from quench.inputs import write_arrays
from quench.pictures.excitations import draw_mode_spectrum, draw_response, unlisted_growth
from quench.run import Run
from quench.units import Units


def modes(run: Run, options: Namespace) -> None:
    """print the Bogoliubov modes of a stage, and draw their spectrum"""
    stage = run.mode_stage(options.stage)
    table = run.mode_table(stage)
    targets = Targets.of(run, options, f"modes_of_stage_{stage}")
    if len(table):
        shown = Units(run).with_mode_columns(table).reset_index()
        print(shown.to_string(index=False, float_format="{:.7g}".format))
    if note := unlisted_growth(run, stage):
        print(note)
    if options.output:
        write_table(targets.table, table.reset_index())
    if targets.picture:
        save_picture(draw_mode_spectrum(run, stage), targets.picture, options)


def response(run: Run, options: Namespace) -> None:
    """write and draw the dynamic structure factor S(k, omega), from the Bogoliubov modes"""
    from quench.analysis import dynamic_structure_factor  # SciPy is slow to import

    found = dynamic_structure_factor(run, run.modes(options.stage), options.along, options.width)
    stem = f"response_{found.attrs['axis']}_of_stage_{found.attrs['stage']}"
    targets = Targets.of(run, options, stem)
    print(_coverage(found, Units(run)))
    table = found[["weight", "f_sum_share"]].to_dataframe(["k", "mode"]).reset_index()
    write_table(targets.table, table[["k", "mode", "frequency", "weight", "f_sum_share"]])
    if targets.picture:
        save_picture(draw_response(run, found), targets.picture, options)


def excite(run: Run, options: Namespace) -> None:
    """write an [initial] file with the state plus one of its Bogoliubov modes"""
    stage = run.mode_stage(options.stage)
    excitation = Excitation(run.modes(stage), options.mode)
    name = f"mode_{options.mode}_of_stage_{stage}.h5"
    path = options.output or run.directory / "analysis" / name
    write_arrays(path, excitation.state(options.amplitude, options.phase))
    swing = 100 * abs(options.amplitude) * excitation.contrast
    print(f"To first order, the density swings by up to {swing:.3g}% of its peak.")
    print(path)


def _coverage(found: xr.Dataset, units: Units) -> str:
    from quench.analysis.response import COVERED, covered_wavenumber

    opening = f"The {found.sizes['mode']} modes cover"
    if reach := covered_wavenumber(found):
        return (
            f"{opening} the f-sum rule to within {COVERED:.0%} up to |k| = "
            f"{units.wavenumber.text(reach, 3)}. Beyond that, it takes a larger count."
        )
    first = found.isel(k=found.sizes["k"] // 2 + 1)
    return (
        f"{opening} {float(first['f_sum_share']):.0%} of the f-sum rule at the smallest |k|, "
        f"{units.wavenumber.text(float(first['k']), 3)}. It takes a larger count."
    )
