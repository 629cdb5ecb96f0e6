"""The programs on which the modes are compared. `work` 1 lasts about half a second."""

from collections.abc import Callable
from dataclasses import dataclass, field

from runs import MPIRUN, Runs

SQL = """
CREATE TABLE t (id INTEGER PRIMARY KEY, text TEXT);
WITH RECURSIVE n(i) AS (VALUES (1) UNION ALL SELECT i + 1 FROM n WHERE i < {rows})
INSERT INTO t SELECT i, printf('%08x%.*c', i * 2654435761 % 4294967296, i % 100, 'x') FROM n;
CREATE INDEX by_text ON t (text);
SELECT count(DISTINCT upper(text)) FROM t;
"""

PYTHON = """
import json, zlib
kept = []
for round in range({rounds}):
    rows = [dict(id=i, name=str(i) * (i % 200), tags=list(range(i % 90))) for i in range(2000)]
    text = json.dumps(rows)
    kept.append((zlib.crc32(text.encode()), [row["name"] for row in json.loads(text)[::4]]))
"""

CPLUSPLUS = """
#include <algorithm>
#include <map>
#include <vector>
template <int N> struct key { int id; bool operator<(key other) const { return id < other.id; } };
template <int N> int count(std::vector<key<N>> keys) {
    std::map<key<N>, int> counts;
    std::sort(keys.begin(), keys.end());
    for (auto key : keys) counts[key] += N;
    return counts.size();
}
"""


@dataclass
class Workload:
    command: list[str]
    launcher: list[str] = field(default_factory=list)


def pairs(runs: Runs, work: float) -> Workload:
    return Workload(runs.pairs(1, round(200_000 * work)))


def saved(runs: Runs, name: str, text: str) -> str:
    (runs.scratch / name).write_text(text)
    return name


def sqlite3(runs: Runs, work: float) -> Workload:
    script = saved(runs, "table.sql", SQL.format(rows=round(150_000 * work)))
    return Workload(["sqlite3", "-init", "/dev/null", ":memory:", f".read {script}"])


def python(runs: Runs, work: float) -> Workload:
    script = saved(runs, "rows.py", PYTHON.format(rounds=round(20 * work)))
    return Workload(["/usr/bin/python3", script])


def cc1plus(runs: Runs, work: float) -> Workload:
    source = saved(runs, "templates.cpp", CPLUSPLUS + "".join(
        f"template int count(std::vector<key<{n}>>);\n" for n in range(round(3 * work))))
    return Workload([runs.output(["g++", "-print-prog-name=cc1plus"]).strip(), "-quiet",
                     "-imultiarch", "x86_64-linux-gnu", "-D_GNU_SOURCE", "-O2", source,
                     "-o", "/dev/null"])


def lammps(runs: Runs, work: float) -> Workload:
    return Workload(runs.lammps(round(500 * work)), MPIRUN)


WORKLOADS: dict[str, Callable[[Runs, float], Workload]] = {
    workload.__name__: workload for workload in (pairs, sqlite3, python, cc1plus, lammps)}
