"""The target is unharmed, bystanders take no traps, and inexact numbers say so."""

import os
import signal
import time

import pytest

from support.host import breakpoints_in, children_of, status_of, wait_until
from support.profile import report
from support.tree import program

CONDUCT = program("conduct")
SERVICE = program("service")


def broker_of(memtrace):
    return children_of(memtrace.pid)["memtrace-broker"]


def test_the_command_keeps_its_streams_and_exit_status(tracer):
    memtrace = tracer.launch("sh", "-c", "tr a-z A-Z; echo complaint >&2; exit 42",
                             options=["--quiet"])
    memtrace.write("some input\n")
    memtrace.finish(42)
    assert (memtrace.stdout, memtrace.stderr) == ("SOME INPUT\n", "complaint\n")


@pytest.mark.parametrize("command", [
    ["env"], ["ls", "/proc/self/fd"], ["cat", "/proc/self/limits"],
    ["grep", "-E", "^Sig(Blk|Ign)", "/proc/self/status"]], ids=" ".join)
def test_the_command_inherits_what_it_would_alone(tracer, command):
    assert tracer.launch(*command).finish().stdout == tracer.spawn(*command).finish().stdout


@pytest.mark.parametrize("number", [signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM,
                                    signal.SIGUSR1, signal.SIGUSR2], ids=lambda number: number.name)
def test_a_signal_to_memtrace_reaches_the_command_once(tracer, number):
    memtrace = tracer.launch(CONDUCT, "report_signals").await_ready()
    memtrace.signal(number)
    assert memtrace.read_line() == str(number.value)
    time.sleep(0.2)
    assert memtrace.finish().stdout == ""


def test_job_control_stops_and_continues_the_whole_job(tracer):
    memtrace = tracer.launch(SERVICE, "requests").await_ready()
    target = children_of(memtrace.pid)["service"]
    os.killpg(memtrace.pid, signal.SIGTSTP)
    wait_until(lambda: all(status_of(pid)["State"][0] in "Tt" for pid in (memtrace.pid, target)))
    os.killpg(memtrace.pid, signal.SIGCONT)
    assert memtrace.ask() == "1"
    memtrace.finish()
    assert tracer.profile().process.totals() == (1, 5001, 5001)


def test_a_stopped_command_stays_stopped_until_it_is_continued(tracer):
    memtrace = tracer.launch(SERVICE, "requests").await_ready()
    target = children_of(memtrace.pid)["service"]
    os.kill(target, signal.SIGSTOP)
    wait_until(lambda: status_of(target)["State"][0] in "Tt")
    memtrace.write()
    time.sleep(0.3)
    assert status_of(target)["State"][0] in "Tt"
    os.killpg(memtrace.pid, signal.SIGCONT)
    assert memtrace.read_line() == "1"
    memtrace.finish()


def test_an_ignored_signal_interrupts_no_system_call(tracer):
    parent = tracer.trace(CONDUCT, "child_ends_during_epoll").processes[0]
    assert parent["exit_status"] == 0


def test_past_its_duration_memtrace_waits_for_the_untraced_command(tracer):
    memtrace = tracer.launch("sh", "-c", "echo $$; read line; exit 3",
                             options=["--duration", "300ms"])
    target = int(memtrace.read_line())
    wait_until(lambda: tracer.output.exists() and not breakpoints_in(target))
    assert memtrace.is_running()
    memtrace.finish(3)
    assert tracer.profile().process["ending"] == "running"


@pytest.mark.usefixtures("each_attach_method")
@pytest.mark.parametrize("delay", [0, 0.05, 0.3])
def test_a_launched_command_outlives_a_killed_memtrace(tracer, delay):
    memtrace = tracer.launch(SERVICE, "busy").await_ready()
    target = children_of(memtrace.pid)["service"]
    time.sleep(delay)
    memtrace.signal(signal.SIGKILL)
    wait_until(lambda: not breakpoints_in(target))
    assert memtrace.finish(-signal.SIGKILL).stdout == "intact\n"


def test_a_killed_broker_costs_the_trace_and_not_the_command(tracer):
    memtrace = tracer.launch(SERVICE, "busy").await_ready()
    os.kill(broker_of(memtrace), signal.SIGKILL)
    assert memtrace.finish().stdout == "intact\n"
    assert "broker" in memtrace.stderr


@pytest.mark.parametrize("victim", ["memtrace", "broker"])
def test_an_attached_process_outlives_a_killed_tracer(tracer, victim):
    target = tracer.spawn(SERVICE, "busy").await_ready()
    memtrace = tracer.attach(target.pid)
    os.kill(memtrace.pid if victim == "memtrace" else broker_of(memtrace), signal.SIGKILL)
    wait_until(lambda: not breakpoints_in(target.pid))
    assert target.finish().stdout == "intact\n"


@pytest.mark.usefixtures("each_attach_method")
def test_bystanders_have_no_breakpoints(tracer):
    earlier = tracer.spawn(SERVICE, "requests").await_ready()
    memtrace = tracer.launch(SERVICE, "requests").await_ready()
    later = tracer.spawn(SERVICE, "requests").await_ready()
    assert breakpoints_in(children_of(memtrace.pid)["service"])
    assert breakpoints_in(earlier.pid) == breakpoints_in(later.pid) == {}


def test_lost_records_are_reported_and_make_no_leaks(tracer):
    pairs = 20000
    target = tracer.spawn(SERVICE, "requests", pairs).await_ready()
    memtrace = tracer.attach(target.pid, options=["--buffer-size", "64K", "--collect", "heap"])
    memtrace.signal(signal.SIGSTOP)
    assert target.ask() == "1"
    memtrace.signal(signal.SIGCONT)

    profile = tracer.interrupt(memtrace)
    heap = profile.process.heap
    assert not profile["complete"] and heap["estimated"]
    unseen = 1 + 2 * pairs - heap["allocations"] - heap["frees"] - heap["unmatched_frees"]
    assert 0 < unseen <= profile["lost_records"] < unseen + 100  # some were on resident memory
    assert "temporary" not in profile.process.by_function("live_bytes")
    assert "lost" in memtrace.stderr and "lost" in report(tracer.output)
