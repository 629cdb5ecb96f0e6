"""Timelines, read back by pj_dump, smpirun and Chrome's viewer. See tests/programs/traffic.c."""

import collections
import contextlib
import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from support.browser import Browser
from support.files import HOSTILE, edited, is_plain_text, memtrace, query, record, with_hostile_text
from support.host import need
from support.profile import Profile
from support.tree import mpirun, program

MELT = "/usr/share/lammps/examples/melt/in.melt"
RING = collections.Counter((rank, (rank + 1) % 4, size) for rank in range(4)
                           for size in (100, 200, 300, 300, 100000))


def traced(tmp_path_factory, *command, collect="mpi"):
    return record(tmp_path_factory.mktemp("trace"), *mpirun("openmpi", 4), *command,
                  options=["--trace", "--collect", collect])


@pytest.fixture(scope="module")
def traffic(tmp_path_factory):
    return traced(tmp_path_factory, program("traffic", "openmpi"), collect="heap,mpi")


@pytest.fixture(scope="module")
def threads(tmp_path_factory):
    return traced(tmp_path_factory, program("traffic", "openmpi"), "threads")


@pytest.fixture(scope="module")
def lammps(tmp_path_factory):
    need(shutil.which("lmp"), "LAMMPS")
    script = tmp_path_factory.mktemp("lammps") / "in.melt"
    with open(MELT) as melt:
        script.write_text(re.sub(r"(?m)^run\s.*", "run 20", melt.read()))
    return traced(tmp_path_factory, "lmp", "-in", script, "-log", "none")


@pytest.fixture(scope="module")
def hostile(traffic, tmp_path_factory):
    path = with_hostile_text(traffic, tmp_path_factory.mktemp("hostile") / "profile")
    query(path, "UPDATE mpi_site SET routine = CAST(? AS TEXT) WHERE routine = 'MPI_Scan'", HOSTILE)
    return path


def dump(paje):
    """pj_dump's rows by kind. It fails on a link that lacks an end."""
    need(shutil.which("pj_dump"), "pajeng")
    output = subprocess.run(["pj_dump", "-u", "-l", "9"], input=paje, stdout=subprocess.PIPE,
                            text=True, check=True).stdout
    rows = collections.defaultdict(list)
    for line in output.splitlines():
        kind, *fields = line.split(", ")
        rows[kind].append(fields)
    return rows


def paje(*arguments):
    return memtrace("report", "--format", "paje", *arguments).stdout


def links(rows):
    return collections.Counter((int(row[6][5:]), int(row[7][5:]), int(row[9]))
                               for row in rows["Link"])


def ranks_of(profile):
    return Profile("--top", "1", profile).processes[:4]


def all_calls(profile):
    calls = collections.Counter()
    for process in ranks_of(profile):
        calls.update(process.routines("calls"))
    return calls


def test_paje_has_every_call_and_a_link_for_every_message(traffic):
    rows = dump(paje(traffic))
    assert links(rows) == RING
    assert all(float(row[4]) > 0 for row in rows["Link"])
    assert collections.Counter(row[6] for row in rows["State"]) == all_calls(traffic)
    assert {(row[0], row[5]) for row in rows["Container"][1:]} == {
        ("0", f"rank-{rank}") for rank in range(4)}
    assert "Variable" not in rows


def test_paje_links_are_the_matrix_of_a_lammps_run(lammps):
    sums = collections.Counter()
    for (sender, receiver, size), count in links(dump(paje(lammps))).items():
        sums[sender, receiver] += size * count
    assert sums and sums == {(process["rank"], row["to"]): row["bytes"]
                             for process in ranks_of(lammps)
                             for row in process["mpi"]["sends"]}


def test_paje_groups_ranks_under_hosts_and_has_their_resources(traffic):
    rows = dump(paje("--trace-grouped", "--trace-resource", traffic))
    rank = ranks_of(traffic)[2]
    assert [row[0] for row in rows["Container"] if row[5] == "rank-2"] == [rank["host"]]
    highest = collections.defaultdict(float)
    for container, name, *_, value in rows["Variable"]:
        highest[container, name] = max(highest[container, name], float(value))
    # pj_dump keeps a variable in single precision.
    assert highest["rank-2", "heap_bytes"] == pytest.approx(rank.heap["peak_bytes"])
    assert highest["rank-2", "resident_bytes"] == pytest.approx(rank.heap["peak_rss_bytes"])
    assert highest["rank-2", "cpu_cores"] > 0


def test_the_cpu_variable_adds_up_to_the_time_that_the_program_used(tracer):
    tracer.trace("/usr/bin/python3", "-c", "import time\nwhile time.process_time() < 0.6: pass",
                 options=["--collect", "mpi"])
    rows = dump(paje("--trace-resource", tracer.output))["Variable"]
    assert sum(float(row[4]) * float(row[5]) for row in rows
               if row[1] == "cpu_cores") == pytest.approx(0.6, abs=0.1)


def test_paje_gives_each_further_thread_a_container(threads):
    rows = dump(paje(threads))
    assert [row[0][:7] for row in rows["State"] if row[6] == "MPI_Recv"] == ["thread-"] * 4
    assert len(rows["Link"]) == 4


def test_paje_leaves_out_and_counts_links_without_an_end(traffic, tmp_path):
    run = memtrace("report", "--format", "paje", "--rank", 1, traffic)
    assert "Link" not in dump(run.stdout)
    assert "5 sends and 5 receives" in run.stderr and "not in the trace: 5" in run.stdout


def test_paje_comments_lead_the_file(traffic, tmp_path):
    (tmp_path / "comment").write_bytes(b"\xef\xbb\xbfone\r\n\r\n%two\r\n")
    text = paje("--trace-comment", "a\nb", "--trace-comment-file", tmp_path / "comment", traffic)
    assert text.splitlines()[1:6] == ["# a", "# b", "# one", "# ", "# %two"]
    assert links(dump(text)) == RING
    memtrace("report", "--trace-comment-file", tmp_path / "missing", traffic, status=2)


def test_hostile_text_stays_text_in_paje(hostile, tmp_path):
    (tmp_path / "comment").write_bytes(HOSTILE)
    text = paje("--trace-grouped", "--trace-comment-file", tmp_path / "comment", hostile)
    rows = dump(text)
    assert is_plain_text(text) and links(rows) == RING
    assert sum("</script>" in row[6] for row in rows["State"]) == 8


def replay(profile, directory):
    """Returns what SimGrid says that it did, and memtrace's notes."""
    need(shutil.which("smpirun"), "SimGrid")
    run = memtrace("report", "--format", "simgrid", "-o", directory / "new", profile)
    simulation = subprocess.run(
        ["smpirun", "-np", "4", "-platform", "new/example-platform.xml", "-hostfile",
         "new/example-hostfile", "-trace", "-trace-file", "replay.paje",
         "--cfg=tracing/smpi/display-sizes:yes", "-replay", "new/index"],
        cwd=directory, capture_output=True, text=True)
    assert simulation.returncode == 0 and "eadlock" not in simulation.stderr, simulation.stderr
    [seconds] = re.findall(r"Simulation time ([\d.]+)", simulation.stderr)
    return float(seconds), run.stderr


def actions(directory, rank):
    return [line.split()[1:] for line in (directory / f"new/rank-{rank}.txt").open()]


def test_a_lammps_run_replays_to_its_end(lammps, tmp_path):
    seconds, _ = replay(lammps, tmp_path)
    for rank, process in enumerate(ranks_of(lammps)):
        done = actions(tmp_path, rank)
        assert seconds >= sum(int(action[1]) for action in done if action[0] == "compute") / 1e9 > 0
        assert sum(action[0] == "allreduce" for action in done) == process.routines("calls")[
            "MPI_Allreduce"]
        sent = sum(int(action[3]) for action in done if action[0] in ("send", "isend"))
        # Those of MPI_Scan are the few bytes more.
        assert 0 <= sent - sum(row["bytes"] for row in process["mpi"]["sends"]) < 1000


def test_what_simgrid_cannot_express_is_translated_and_reported(traffic, tmp_path):
    _, notes = replay(traffic, tmp_path)
    assert re.search(r"as point-to-point messages:.* MPI_Bcast \(4\).* MPI_Iallreduce \(8\)", notes)
    assert re.search(r"sleep.*MPI_Comm_split \(4\)", notes) and "MPI_Bsend (4)" in notes
    assert "Left out" not in notes and "unknown" not in notes
    assert "MPI_Bsend (4)" in (tmp_path / "new/notes.txt").read_text()
    done = [" ".join(action) for action in actions(tmp_path, 1)]
    assert {"barrier", "bcast 100000 3", "reduce 12 0 3", "allreduce 16 0", "gather 21 21 3",
            "scatter 22 22 3", "allgather 23 23", "alltoall 24 24", "gatherv 20 10 20 30 40 3",
            "scatterv 10 20 30 40 20 3", "allgatherv 20 10 20 30 40",
            "alltoallv 100 10 20 30 40 80 20 20 20 20"} <= set(done)


def test_calls_of_several_threads_at_once_replay(threads, tmp_path):
    assert replay(threads, tmp_path)[0] >= 0


def test_a_trace_that_ends_early_replays_and_says_so(traffic, tmp_path):
    first = "(SELECT id FROM process WHERE rank = 2)"
    cut = edited(traffic, tmp_path / "cut",
                 f"DELETE FROM mpi_event WHERE process_id = {first} AND number > 4",
                 f"DELETE FROM mpi_part WHERE process_id = {first} AND event_number > 4",
                 f"UPDATE mpi_trace SET dropped_events = 50 WHERE process_id = {first}")
    _, notes = replay(cut, tmp_path)
    assert "no room for: 50" in notes and "does not show the other end" in notes


def test_simgrid_needs_every_rank(traffic, tmp_path):
    run = memtrace("report", "--format", "simgrid", "-o", tmp_path, "--rank", 0, traffic, status=1)
    assert "rank 1 is missing" in run.stderr


def test_hostile_text_does_not_reach_a_replay(hostile, tmp_path):
    _, notes = replay(hostile, tmp_path)
    assert "</script>" in notes and is_plain_text((tmp_path / "new/notes.txt").read_text())


IMPORT = """
    const model = new tr.Model();
    new tr.importer.Import(model).importTraces([arguments[0]]);
    const rankOf = (slice) => Number(slice.parentContainer.parent.name.split(" ")[1]);
    return {
        warnings: model.importWarnings.map((warning) => warning.message),
        slices: model.getAllThreads().flatMap((t) => t.sliceGroup.slices.map((s) => s.title)),
        flows: model.flowEvents.map((flow) => [rankOf(flow.startSlice), rankOf(flow.endSlice),
                                               flow.startSlice.title, flow.endSlice.title]),
        heaps: model.getAllCounters().filter((counter) => counter.name.startsWith("heap")).map(
            (counter) => counter.maxTotal)};"""


@pytest.fixture
def viewer(tmp_path):
    """The page behind chrome://tracing. Debian's Chromium lacks it, but Go has a copy."""
    need(shutil.which("go"), "Go")
    root = subprocess.check_output(["go", "env", "GOROOT"], text=True).strip()
    [page] = Path(root, "src").resolve().rglob("trace_viewer_full.html")
    polyfill = page.with_name("webcomponents.min.js").as_uri()
    (tmp_path / "viewer.html").write_text(f'<script src="{polyfill}"></script>{page.read_text()}')
    return tmp_path / "viewer.html"


def test_chromes_trace_viewer_reads_the_calls_messages_and_memory(traffic, viewer):
    with contextlib.closing(Browser()) as browser:
        browser.driver.get(viewer.as_uri())
        model = browser.driver.execute_script(
            IMPORT, memtrace("report", "--format", "chrome", traffic).stdout)
    assert model["warnings"] == []
    assert collections.Counter(model["slices"]) == all_calls(traffic)
    assert sorted(model["flows"]) == sorted(
        [rank, (rank + 1) % 4, f"MPI_{start}", f"MPI_{end}"] for rank in range(4) for start, end in
        [("Sendrecv", "Sendrecv"), ("Send", "Wait"), ("Bsend", "Recv"),
         *[("Startall", "Waitall")] * 2])
    assert sorted(model["heaps"]) == sorted(
        process.heap["peak_bytes"] for process in ranks_of(traffic))


def test_chrome_keeps_hostile_text_and_processes_with_one_pid_apart(hostile, tmp_path):
    same = edited(hostile, tmp_path / "same", "UPDATE process SET pid = 7",
                  "UPDATE heap SET estimated = 1")
    trace = json.loads(memtrace("report", "--format", "chrome", same).stdout)
    names = {event["pid"]: event["args"]["name"] for event in trace["traceEvents"]
             if event["name"] == "process_name"}
    assert len(names) == 4 and all(HOSTILE.decode(errors="replace") in n for n in names.values())
    assert "estimate" in str(trace["otherData"]["caveats"])


def test_ranks_are_grouped_by_their_mpi_calls(traffic, threads):
    def groups(*arguments):
        text = memtrace("report", "--format", "json", *arguments).stdout
        return json.loads(text)["groups"]
    [only] = groups("--cluster-metric", "mpi-calls", "--cluster-by", "library", traffic)
    assert [part["name"] for part in only["average"]] == ["traffic"]
    by_thread = groups("--cluster-threads", "--cluster-metric", "mpi-calls", threads)
    receivers = [group for group in by_thread
                 if group["average"] == [{"name": "MPI_Recv", "value": 1}]]
    assert [len(group["members"]) for group in receivers] == [4]
