#!/bin/bash
# Runs a deck through as many queue slots as it needs:
#
#     sbatch slurm_job.sh deck.toml
#
# To end it for now, `touch deck.out/STOP`. Submit it again to go on.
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
output=$(basename "${deck%.*}").out
export OMP_NUM_THREADS=${SLURM_CPUS_PER_TASK:-1}
time_left=$(squeue --noheader --jobs "$SLURM_JOB_ID" --format %L)

# Every rank must see all the node's GPUs, or they cannot use CUDA IPC. --wait=0 keeps srun from
# killing the other ranks when the first one exits.
srun --cpus-per-task="$OMP_NUM_THREADS" --gpu-bind=none --wait=0 \
  "${QUENCH:-quench}" "$deck" --output "$output" --resume --wall-time "$time_left"
status=$?

# STOP and scancel are a person's wish. After a preemption or a node's failure, Slurm requeues.
if [ "$status" = 75 ] && grep -Eq '"stopped_by" *: *"(--wall-time|SIGUSR1)"' "$output/summary.json"; then
  exec scontrol requeue "$SLURM_JOB_ID"
fi
exit "$status"
