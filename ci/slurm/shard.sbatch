#!/usr/bin/env bash
#SBATCH --job-name=difftest-shard
#SBATCH --requeue
#SBATCH --open-mode=append
# One task of the array that `submit` makes: PROGRAM FOLDER SHARDS [OPTIONS]. One that is preempted
# and requeued goes on where it was.
set -euo pipefail
exec "$1" fuzz "${@:4}" --shard "$SLURM_ARRAY_TASK_ID/$3" --threads "$SLURM_CPUS_PER_TASK" \
  --db "$2/shard-$SLURM_ARRAY_TASK_ID.sqlite"
