"""Merges and reports on jobs of many rank files, which are copies of one rank of a LAMMPS run."""

import contextlib
import os
import shutil
import sqlite3
import subprocess
from collections.abc import Iterator
from pathlib import Path

from rows import Row
from runs import MELT, MPIRUN, Runs

RANKS = 1024
SITES = 2000


def execute(path: Path, script: str) -> None:
    with contextlib.closing(sqlite3.connect(path)) as database:
        database.executescript(f"PRAGMA synchronous = OFF; {script}")


def one_rank(runs: Runs, sites: int) -> Path:
    """With only its first `sites` call paths."""
    subprocess.run([*MPIRUN, *runs.memtrace("-q", "--"), "lmp", "-in", str(MELT), "-log", "none"],
                   check=True, stdout=subprocess.DEVNULL)
    path = runs.profile.with_suffix(".0.memtrace")
    execute(path, f"""
        DELETE FROM heap_site WHERE id > {sites};
        DELETE FROM heap_site_thread WHERE site >= {sites};
        DELETE FROM heap_site_point WHERE site >= {sites};
        DELETE FROM heap_lost_link WHERE max(site, holder) >= {sites};
        DELETE FROM stack WHERE id NOT IN (SELECT stack_id FROM data WHERE stack_id NOTNULL
                                           UNION SELECT stack_id FROM mpi_site);
        VACUUM""")
    return path


def measure(command: list[str]) -> tuple[float, float]:
    """CPU seconds, and peak resident MiB."""
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as child:
        _, status, usage = os.wait4(child.pid, 0)
    if status:
        raise SystemExit(f"{' '.join(command)} failed")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def many_files(runs: Runs, rounds: int, scale: float) -> Iterator[Row]:
    template = one_rank(runs, int(SITES * scale))
    job, merged = runs.scratch / "job", runs.scratch / "merged.memtrace"
    commands = {"report": ["report", str(job)],
                "report --cluster": ["report", "--cluster", str(job)],
                "report --format html": ["report", "--format", "html", str(job)],
                "merge": ["merge", "-o", str(merged), str(job)],
                "report on the merged file": ["report", str(merged)]}
    job.mkdir()
    results = []
    for first, end in ((0, RANKS // 4), (RANKS // 4, RANKS)):
        for rank in range(first, end):
            shutil.copy(template, job / f"{rank}.memtrace")
            execute(job / f"{rank}.memtrace", f"""
                UPDATE process SET rank = {rank}; UPDATE run SET host = 'node{rank}';
                UPDATE mpi SET world_size = {RANKS}""")
        results.append([measure([str(runs.build / "memtrace"), *arguments])
                        for arguments in commands.values()])
        merged.unlink()
    shutil.rmtree(job)
    for name, (quarter, _), (whole, memory) in zip(commands, *results):
        yield Row(f"{RANKS} rank files, {name}", whole, " s")
        yield Row(f"  time a file / that with {RANKS // 4} files", whole / quarter / 4, "x", 1.5)
        yield Row("  peak resident memory", memory / 1024, " GiB", 1)


BENCHMARKS = {"files": many_files}
