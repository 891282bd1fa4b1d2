"""Finds the solver, runs it, shows its progress, and turns its failure into an exception."""

import os
import re
import selectors
import shlex
import shutil
import signal
import subprocess
import sys
import sysconfig
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from numbers import Integral
from pathlib import Path
from typing import NoReturn

from tqdm import tqdm

from quench.errors import QuenchError

REFUSED = 2
STOPPED = 75
# The program draws its status between the codes that turn a terminal's line wrapping off and on.
STATUS_LINE = re.compile(rb"\x1b\[\?7l(.*?)\x1b\[\?7h")
# A message goes on in indented lines. What follows those is mpirun's.
ERROR = re.compile(r"^error: (.*(?:\n +\S.*)*)", re.MULTILINE)
WARNING = re.compile(r"^warning: (.*)", re.MULTILINE)
# Defaults for Open MPI 4 and 5: a rank's threads may use any core, and no OpenCL driver takes
# over the signal that stops a run.
MPI_DEFAULTS = {
    "OMPI_MCA_hwloc_base_binding_policy": "none",
    "PRTE_MCA_hwloc_default_binding_policy": "none",
    "HWLOC_COMPONENTS": "-opencl",
}


@dataclass(frozen=True)
class Outcome:
    status: int  # negative if a signal ended the process
    errors: str  # all of its standard error
    was_interrupted: bool

    @property
    def warnings(self) -> list[str]:
        return WARNING.findall(self.errors)

    @property
    def message(self) -> str:
        if found := ERROR.findall(self.errors):
            return "\n".join(found)
        if self.status == STOPPED:
            return "the run was stopped at a checkpoint"
        ending = f"signal {-self.status}" if self.status < 0 else f"status {self.status}"
        return f"quench ended with {ending}\n{self.errors[-2000:]}".strip()


def find_program() -> Path:
    """$QUENCH, or else the program that was installed with this package, or the path's."""
    if chosen := os.environ.get("QUENCH"):
        if not (found := shutil.which(chosen)):
            raise QuenchError(f"$QUENCH is {chosen}, which is not a program")
        return Path(found).absolute()
    folders = [*map(str, _installed_folders()), *os.get_exec_path()]
    if not (found := shutil.which("quench", path=os.pathsep.join(folders))):
        raise QuenchError(
            "the program quench is not installed; run `pip install .` in Quench's source, "
            "put the program on the path, or set $QUENCH to it"
        )
    return Path(found).absolute()


def _installed_folders() -> list[Path]:
    """The folders in which pip puts programs, whether or not the environment is active."""
    packages = Path(__file__).absolute().parents[1]
    folders = [packages / "bin"]  # pip install --target
    if packages.name in ("site-packages", "dist-packages"):
        folders += [prefix / "bin" for prefix in packages.parents[2:3]]  # PREFIX/lib/pythonN/
    if sys.prefix != sys.base_prefix:
        folders.append(Path(sysconfig.get_path("scripts")))  # pip install --editable
    return folders


def command_for(ranks: int) -> list[str]:
    """The words that start the program on that many ranks."""
    if not isinstance(ranks, Integral) or ranks < 1:
        raise QuenchError(f"ranks must be a whole number from 1, not {ranks!r}")
    program = find_program()
    if ranks == 1:
        return [str(program)]
    name, *options = shlex.split(os.environ.get("MPIEXEC", "")) or ["mpirun"]
    # A conda environment has its own MPI beside the program.
    if not (launcher := shutil.which(name, path=program.parent) or shutil.which(name)):
        raise QuenchError(f"{ranks} ranks need {name}, which is not on the path; set $MPIEXEC")
    return [launcher, *options, "-n", str(ranks), str(program)]


def run_program(command: Sequence[str], *, has_launcher: bool, progress: bool) -> Outcome:
    """Waits for the program. Ctrl-C stops it at a checkpoint, and a second Ctrl-C at once."""
    # The program redraws its status ten times a second only on a terminal.
    ours, theirs = os.openpty() if progress else os.pipe()
    with os.fdopen(ours, "rb", buffering=0) as output:
        try:
            process = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=theirs,
                stderr=subprocess.PIPE,
                env=(MPI_DEFAULTS if has_launcher else {}) | os.environ,
                # mpirun must not see the terminal's Ctrl-C, since it then kills the ranks.
                start_new_session=has_launcher,
            )
        finally:
            os.close(theirs)
        with process, _status_line(progress) as line:
            try:
                return _follow(process, output.fileno(), line)
            finally:
                _end(process, has_launcher)


def _status_line(is_shown: bool) -> "tqdm[NoReturn]":
    is_watched = sys.stderr.isatty() or "ipykernel" in sys.modules
    return tqdm(
        bar_format="{desc}",
        delay=1,
        mininterval=0.2 if is_watched else 10,
        miniters=1,
        leave=False,
        disable=not is_shown,
    )


def _follow(process: subprocess.Popen[bytes], output: int, line: "tqdm[NoReturn]") -> Outcome:
    errors = bytearray()
    was_interrupted = False
    assert process.stderr is not None
    with selectors.DefaultSelector() as streams:
        streams.register(output, selectors.EVENT_READ)
        streams.register(process.stderr, selectors.EVENT_READ)
        while True:
            try:
                if not streams.get_map():
                    return Outcome(process.wait(), errors.decode(errors="replace"), was_interrupted)
                for stream, _ in streams.select():
                    if not (chunk := _read(stream.fd)):
                        streams.unregister(stream.fd)
                    elif stream.fd != output:
                        errors += chunk
                    elif found := STATUS_LINE.findall(chunk):
                        line.set_description_str(found[-1].decode(errors="replace"), refresh=False)
                        line.update()
            except KeyboardInterrupt:
                if was_interrupted:
                    raise
                was_interrupted = True
                # Not SIGINT, which may have come from the terminal too; a second one would kill.
                process.send_signal(signal.SIGUSR1)


def _read(descriptor: int) -> bytes:
    try:
        return os.read(descriptor, 1 << 16)
    except OSError:  # a pseudo-terminal raises this when its other end closes
        return b""


def _end(process: subprocess.Popen[bytes], has_launcher: bool) -> None:
    """Ends a process that still runs. A launcher gets the time to end its ranks."""
    if has_launcher:
        process.terminate()
        with suppress(subprocess.TimeoutExpired):
            process.wait(10)
    process.kill()
    process.wait()
