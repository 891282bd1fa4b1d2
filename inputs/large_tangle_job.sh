#!/bin/bash
# Runs large_tangle.toml with a cube of 1024^3 points for each GPU. Submit it from the folder with
# the deck and slurm_job.sh, and change the count of nodes at will:
#
#     sbatch large_tangle_job.sh [other options]
#
#SBATCH --job-name=tangle
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=4
#SBATCH --gpus-per-node=4
#SBATCH --cpus-per-task=4
#SBATCH --time=2:00:00
#SBATCH --requeue
#SBATCH --open-mode=append
set -eu

# A minute's self-test can save hours on a machine that loses data.
srun --mpi="${SLURM_MPI_TYPE:-pmix}" --gpu-bind=none "${QUENCH:-quench}" selftest --device gpu \
  --json "selftest-$SLURM_JOB_ID.json"

exec bash slurm_job.sh large_tangle.toml --set parameters.side=1024 \
  --set "parameters.cubes=$SLURM_NTASKS" "$@"
