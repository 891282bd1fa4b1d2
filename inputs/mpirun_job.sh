#!/bin/bash
# Starts a deck without a scheduler, or resumes it:
#
#     ./mpirun_job.sh RANKS deck.toml [--wall-time 8h] [other options]
#
# Give one rank for each GPU. To stop the job, `touch deck.out/STOP`; it then exits with status 75.
set -u

ranks=$1
shift

# An OpenCL driver that mpirun loads while it surveys the node can swallow SIGUSR1.
export HWLOC_COMPONENTS=${HWLOC_COMPONENTS:--opencl}

# Unbound ranks divide the cores among themselves, so a thread can write snapshots during the steps.
exec mpirun -n "$ranks" --bind-to none "${QUENCH:-quench}" "$@" --resume
