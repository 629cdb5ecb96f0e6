#!/bin/bash
# Traces every rank of a job, and reports on them as one:
#     sbatch profile.sbatch ./app ARGUMENT...
#SBATCH --job-name=memtrace
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=4
#SBATCH --time=30
set -u

# All nodes must see this folder. Each rank writes a file of its own into it.
profiles=memtrace-$SLURM_JOB_ID/
mkdir -p "$profiles"

# With --best-effort, a node that cannot trace runs its ranks untraced.
srun memtrace --best-effort -o "$profiles" -- "$@"
status=$?

# A job that failed, or ran out of memory, leaves profiles too.
memtrace report "$profiles"
memtrace report -o "memtrace-$SLURM_JOB_ID.html" "$profiles"
exit "$status"
