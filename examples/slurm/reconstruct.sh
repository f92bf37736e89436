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
srun --cpus-per-task="$SLURM_CPUS_PER_TASK" \
  sagitta reconstruct "$@" -o "$output" --resume --report "$output.json"
