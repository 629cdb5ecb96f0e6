"""Attaching to running processes, and leaving them as they were."""

import pytest

from support.host import breakpoints_in, status_of, wait_until
from support.tree import program

SERVICE = [program("service"), "requests"]
FAMILY = program("family")


@pytest.fixture
def service(tracer):
    return tracer.spawn(*SERVICE).await_ready()


@pytest.mark.kernels
@pytest.mark.usefixtures("each_attach_method")
def test_ctrl_c_gives_a_full_report_and_leaves_the_target_clean(tracer, service):
    assert service.ask() == "1"
    memtrace = tracer.attach(service.pid)
    assert breakpoints_in(service.pid)
    assert [service.ask(), service.ask()] == ["2", "3"]

    profile = tracer.interrupt(memtrace)
    process = profile.process
    assert profile["complete"] and "leak" in memtrace.stderr
    assert process.totals() == (2, 2 * 5001, 2 * 5001)
    assert (process["pid"], process["origin"], process["ending"], process["exit_status"]) == (
        service.pid, "attach", "running", None)
    wait_until(lambda: not breakpoints_in(service.pid))
    assert service.ask() == "4"


def test_an_attach_ends_after_its_duration(tracer, service):
    tracer.attach(service.pid, options=["--duration", "200ms"]).wait()
    profile = tracer.profile()
    assert profile["complete"] and profile.process["ending"] == "running"
    assert service.ask() == "1"


def test_an_attach_leaves_room_for_a_debugger(tracer, service):
    tracer.attach(service.pid)
    assert status_of(service.pid)["TracerPid"] == "0"


def test_an_attach_ends_with_the_target_and_has_its_status(tracer):
    target = tracer.spawn("sh", "-c", "echo ready; read line; exit 7").await_ready()
    memtrace = tracer.attach(target.pid)
    target.finish(7)
    memtrace.wait()
    assert tracer.profile().process["exit_status"] == 7


@pytest.mark.usefixtures("each_attach_method")
def test_present_and_future_threads_are_traced(tracer):
    process = tracer.trace_from_meeting(FAMILY, "old_and_new_thread").process
    assert process.by_function("allocations")["child"] == 2
    assert len(process["threads"]) == 3


def test_several_pids_are_kept_apart(tracer, service):
    other = tracer.spawn(*SERVICE).await_ready()
    memtrace = tracer.attach(service.pid, other.pid)
    assert [service.ask(), other.ask(), other.ask()] == ["1", "1", "2"]
    processes = tracer.interrupt(memtrace).processes
    assert {process["pid"]: process.heap["live_bytes"] for process in processes} == {
        service.pid: 5001, other.pid: 2 * 5001}


@pytest.mark.parametrize("scenario", ["by_fork", "by_posix_spawn"])
def test_follow_adds_new_children(tracer, scenario):
    profile = tracer.trace_attached(FAMILY, scenario, options=["--follow"])
    assert profile.processes[-1].by_function("live_bytes") == {"child": 4001}


def test_follow_adds_children_that_are_already_there(tracer):
    parent = tracer.spawn(FAMILY, "lasting_child")
    pid = int(parent.read_line())
    memtrace = tracer.attach(parent.pid, options=["--follow"])
    parent.finish()
    memtrace.wait()
    [child] = tracer.profile().with_pid(pid)
    assert child.by_function("live_bytes") == {"child": 4001}


def test_a_child_that_is_not_followed_is_cleaned_of_breakpoints(tracer):
    """With perf uprobes the kernel does this itself, at each one's first hit."""
    parent = tracer.spawn(FAMILY, "lasting_child", env={"MEET_TEST": 1}).await_ready()
    memtrace = tracer.attach(parent.pid)
    child = int(parent.ask())
    wait_until(lambda: not breakpoints_in(child))
    assert breakpoints_in(parent.pid)
    parent.finish()
    memtrace.wait()
    assert tracer.profile().process["pid"] == parent.pid


def test_an_attach_works_inside_a_pid_namespace(tracer):
    shell = tracer.spawn("unshare", "--pid", "--fork", "--mount-proc", "sh", "-c",
                         'exec 3<&0; "$1" "$2" <&3 & shift 2; "$@" -p $!', "sh", *SERVICE,
                         *tracer.command()).await_ready()
    wait_until(lambda: "tracing" in shell.stderr)
    assert shell.ask() == "1"
    shell.finish()
    process = tracer.profile().process
    assert (process["pid"], process.by_function("live_bytes")) == (2, {"leak": 5001})
