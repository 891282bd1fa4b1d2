#!/bin/bash
# Runs a deck and requeues itself until the run has finished:
#
#     sbatch slurm_job.sh deck.toml [other options]
#
# To stop the run, `touch deck.out/STOP`. Submit the script again to resume.
#
#SBATCH --job-name=quench
#SBATCH --nodes=1
#SBATCH --ntasks-per-node=4
#SBATCH --gpus-per-node=4
#SBATCH --cpus-per-task=4
#SBATCH --time=12:00:00
#SBATCH --requeue
#SBATCH --open-mode=append
set -u

deck=$1
shift
output=$(basename "${deck%.*}").out
export OMP_NUM_THREADS=${SLURM_CPUS_PER_TASK:-1}
time_left=$(squeue --noheader --jobs "$SLURM_JOB_ID" --format %L)

# Every rank must see all the node's GPUs, or they cannot use CUDA IPC. Ranks end together, so one
# that ends a minute before the others has died, and --wait then ends the rest. If your MPI does not
# speak PMIx, `srun --mpi=list` shows the other choices.
srun --mpi="${SLURM_MPI_TYPE:-pmix}" --cpus-per-task="$OMP_NUM_THREADS" --gpu-bind=none --wait=60 \
  "${QUENCH:-quench}" "$deck" --device gpu "$@" --output "$output" --resume --wall-time "$time_left"
status=$?

# Do not requeue after STOP or scancel, which the user asked for. After a preemption or a node's
# failure, Slurm requeues the job itself.
if [ "$status" = 75 ] && grep -Eq '"stopped_by" *: *"(--wall-time|SIGUSR1)"' "$output/summary.json"; then
  exec scontrol requeue "$SLURM_JOB_ID"
fi
exit "$status"
