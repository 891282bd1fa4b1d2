#!/bin/bash
# Starts a deck without a scheduler, or goes on with it:
#
#     ./mpirun_job.sh RANKS deck.toml [--wall-time 8h] [other options]
#
# Give one rank for each GPU. To stop it, `touch deck.out/STOP`; it then exits with 75.
set -u

ranks=$1
shift

# An OpenCL driver that mpirun loads while it surveys the node can swallow SIGUSR1.
export HWLOC_COMPONENTS=${HWLOC_COMPONENTS:--opencl}

# Unbound, the ranks share out the cores, and snapshots are written beside the stepping.
exec mpirun -n "$ranks" --bind-to none "${QUENCH:-quench}" "$@" --resume
