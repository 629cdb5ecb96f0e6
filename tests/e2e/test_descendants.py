"""A launch sees the first allocation of whatever the command starts or loads."""

import pytest

from support.host import wait_until
from support.profile import functions
from support.tracer import Tracer
from support.tree import program

FAMILY = program("family")
PLUGIN = program("libplugin.so")
CHILD = {"child": 4001}
PARENT = {"in_parent": 4002}


def heaps(processes):
    return [process.by_function("allocated_bytes") for process in processes]


@pytest.mark.kernels
@pytest.mark.usefixtures("each_attach_method")
def test_a_forked_child_starts_with_an_empty_heap(tracer):
    parent, child = tracer.trace(FAMILY, "by_fork").processes
    assert heaps([parent, child]) == [PARENT, CHILD]
    assert (parent.totals(), child.totals()) == ((1, 4002, 4002), (1, 4001, 4001))
    assert (child["origin"], child["parent_pid"]) == ("fork", parent["pid"])
    assert child.heap["unmatched_frees"] == 1


@pytest.mark.usefixtures("each_attach_method")
@pytest.mark.parametrize("scenario", ["by_vfork", "by_posix_spawn"])
def test_a_spawned_program_and_its_parent_each_have_their_own_calls(tracer, scenario):
    parent, *between, child = tracer.trace(FAMILY, scenario).processes
    assert heaps([parent, child]) == [PARENT, CHILD]
    assert not any(heaps(between))
    assert (child["command"], child["parent_pid"]) == ("family child", parent["pid"])


@pytest.mark.usefixtures("each_attach_method")
@pytest.mark.parametrize("scenario", ["by_exec",
                                      pytest.param("by_exec_in_thread", marks=pytest.mark.kernels)])
def test_exec_starts_a_new_entry_for_the_same_pid(tracer, scenario):
    before, after = tracer.trace(FAMILY, scenario).processes
    assert before["pid"] == after["pid"]
    assert (before["ending"], after["ending"], after["exit_status"]) == ("exec", "exit", 0)
    assert after["exec_count"] == before["exec_count"] + 1
    assert before.site("in_parent")["allocations"] == 1
    assert heaps([after]) == [CHILD]


def test_none_of_200_short_lived_children_is_missed(tracer):
    profile = tracer.trace(FAMILY, "many_children")
    children = [process for process in profile.processes if process.sites("child")]
    assert heaps(children) == [CHILD] * 200
    assert len({child["pid"] for child in children}) == 200
    assert not any(child.site("child")["truncated"] for child in children)
    assert profile["complete"]


@pytest.mark.usefixtures("each_attach_method")
def test_every_thread_is_traced_and_listed(tracer):
    tids = tracer.launch(FAMILY, "threads").finish().stdout.split()
    process = tracer.profile().process
    assert process.by_function("allocations")["child"] == 20
    assert {thread["tid"] for thread in process["threads"]} == {process["pid"], *map(int, tids)}


def test_a_constructor_that_runs_before_main_is_traced(tracer):
    profile = tracer.trace("env", f"LD_PRELOAD={PLUGIN}", FAMILY, "child")
    assert heaps(profile.running("family")) == [CHILD | {"plugin_constructor": 3001}]


@pytest.mark.parametrize("scenario", [
    "load", pytest.param("load_with_signals_blocked", marks=pytest.mark.kernels)])
def test_a_dlopened_library_is_traced_from_its_constructor(trace_either_way, scenario):
    process = trace_either_way(FAMILY, scenario, PLUGIN).process
    for function, size in (("plugin_constructor", 3001), ("run", 3002)):
        site = process.site(function)
        assert (site["live_bytes"], site["truncated"]) == (size, False)
        assert site["stack"][0]["object"] == str(PLUGIN)
        assert "load" in [frame["function"] for frame in site["stack"]]


@pytest.mark.kernels
def test_a_library_at_a_closed_ones_address_has_its_own_names_and_stacks(tracer):
    twins = [program(f"libtwin-{size}.so", "other") for size in (200, 600, 200)]
    process = tracer.trace(FAMILY, "load_in_turn", *twins).process
    for size, calls in ((200, 10), (600, 5)):
        site = process.site(f"twin_{size}")
        assert (site["live_bytes"], site["truncated"]) == (size * calls, False)
        assert functions(site)[1:3] == ["run", "load_in_turn"]


def trace_over_the_main_threads_end(tracer, *command):
    """With no hold, calls may be missed while the probes move, which counts as a loss."""
    target = tracer.spawn(*command, env={"MEET_TEST": 1}).await_ready()
    memtrace = tracer.attach(target.pid, options=["--interval", "100ms"])
    assert target.ask() == "ready"
    wait_until(lambda: tracer.output.exists() and tracer.profile()["lost_records"])
    target.finish()
    memtrace.wait()
    return tracer.profile()


@pytest.mark.kernels
@pytest.mark.parametrize("trace", [Tracer.trace, Tracer.trace_from_meeting,
                                   trace_over_the_main_threads_end],
                         ids=["launched", "attached after", "attached before"])
def test_a_process_whose_main_thread_ends_first_is_traced_on(tracer, trace):
    site = trace(tracer, FAMILY, "main_ends_first", PLUGIN).process.site("run")
    assert site["allocated_bytes"] == 3002 and "outlive_main" in functions(site)


@pytest.mark.kernels
def test_in_a_pid_namespace_pids_are_that_namespaces(tracer):
    memtrace = tracer.launch(FAMILY, "lasting_child",
                             under=["unshare", "--pid", "--fork", "--mount-proc"]).finish()
    [child] = tracer.profile().with_pid(int(memtrace.stdout))
    assert heaps([child]) == [CHILD]


def test_a_command_may_make_a_pid_namespace_of_its_own(tracer):
    profile = tracer.trace("unshare", "--pid", "--fork", FAMILY, "by_fork")
    assert heaps(profile.running("family")) == [PARENT, CHILD]


def test_without_holds_the_profile_says_what_it_may_lack(tracer):
    memtrace = tracer.launch("grep", "TracerPid", "/proc/self/status", options=["--no-holds"])
    assert memtrace.finish().stdout.split() == ["TracerPid:", "0"]
    profile = tracer.profile()
    assert profile.run["notes"] + profile.processes[-1]["notes"]
