#!/usr/bin/env bash
#SBATCH --job-name=difftest-merge
# The job that `submit` runs after the array: PROGRAM FOLDER.
set -euo pipefail
status=0
"$1" merge "$2"/shard-*.sqlite --db "$2/results.sqlite" --check || status=$?
"$1" report --db "$2/results.sqlite" --report "$2/report.html"
exit "$status"
