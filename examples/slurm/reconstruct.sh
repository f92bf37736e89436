#!/usr/bin/env bash
# A production on two nodes with four GPUs each: sbatch reconstruct.sh tracks.h5 run*.h5
# If it runs out of time or is requeued, the same command does only the events that are missing.
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=4
#SBATCH --gpus-per-node=4
#SBATCH --cpus-per-task=4
#SBATCH --time=1:00:00
#SBATCH --requeue
set -euo pipefail

output=${1:?usage: $0 OUTPUT INPUT...}
shift
# Without an MPI plugin, which is srun's default, the tasks would not find each other.
# 'srun --mpi=list' names those of your cluster: pmix suits Open MPI, and pmi2 suits MPICH.
srun --mpi="${SLURM_MPI_TYPE:-pmix}" --kill-on-bad-exit --cpus-per-task="$SLURM_CPUS_PER_TASK" \
  sagitta reconstruct "$@" -o "$output" --resume --report "$output.json"
