"""memtrace or its broker is killed, or stopped and continued, at random moments."""

import os
import random
import signal
import time

import pytest

from support.host import breakpoints_in, children_of, has_ended, status_of, wait_until
from support.tree import program

ENDURANCE = program("endurance")
# More of them make a longer search: MEMTRACE_TEST_SEEDS=100.
SEEDS = range(int(os.environ.get("MEMTRACE_TEST_SEEDS", 3)))
OFTEN = ["--interval", "50ms"]


class Run:
    """Returns as soon as the broker exists, which is before any probe does."""

    def __init__(self, tracer, way):
        self.tracer = tracer
        if way == "launched":
            self.talker = self.memtrace = tracer.launch(ENDURANCE, "everything", options=OFTEN)
        else:
            self.talker = tracer.spawn(ENDURANCE, "everything").await_ready()
            follow = ["--follow"] if way == "followed" else []
            self.memtrace = tracer.spawn(*tracer.command(*OFTEN, *follow, "-p", self.talker.pid))
        self.broker = wait_until(lambda: children_of(self.memtrace.pid).get("memtrace-broker"))
        self.target = self.talker.pid
        if way == "launched":
            self.talker.await_ready()
            self.target = children_of(self.memtrace.pid)["endurance"]

    def pid_of(self, victim):
        return self.broker if victim == "broker" else self.memtrace.pid

    def await_target_free(self):
        wait_until(lambda: has_ended(self.broker) and status_of(self.target)["TracerPid"] == "0")
        assert not breakpoints_in(self.target)


def moment(generator):
    """Between 1 and 500 ms, as often early as late."""
    return 0.001 * 500 ** generator.random()


ways = pytest.mark.parametrize("way", ["launched", "attached", "followed"])
seeds = pytest.mark.parametrize("seed", SEEDS)


@seeds
@ways
def test_the_target_outlives_a_killed_memtrace_and_the_last_checkpoint_opens(tracer, way, seed):
    run = Run(tracer, way)
    if seed % 3 == 0:
        wait_until(lambda: tracer.output.exists() and tracer.profile().with_pid(run.target))
    time.sleep(moment(random.Random(f"{way} {seed}")))
    run.memtrace.signal(signal.SIGKILL)
    run.await_target_free()
    assert run.talker.finish(-signal.SIGKILL if way == "launched" else 0).stdout == "intact\n"
    if tracer.output.exists():
        profile = tracer.profile()
        # After a slow start, the first checkpoint is due before there is a process.
        assert not profile["complete"] and (profile.with_pid(run.target) or not profile.processes)


@seeds
@ways
def test_the_target_outlives_a_killed_broker_and_the_profile_says_so(tracer, way, seed):
    run = Run(tracer, way)
    if seed % 3 == 0:
        wait_until(tracer.output.exists)
    time.sleep(moment(random.Random(f"{seed} {way}")))
    os.kill(run.broker, signal.SIGKILL)
    wait_until(lambda: "memtrace-broker" in run.memtrace.stderr)
    run.await_target_free()
    assert run.talker.finish().stdout == "intact\n"
    if "does not answer" in run.memtrace.stderr and not tracer.output.exists():
        run.memtrace.wait(125)
        return
    run.memtrace.wait()
    profile = tracer.profile()
    assert not profile["complete"] and any("broker" in note for note in profile.run["notes"])


@pytest.mark.parametrize("seed", SEEDS[::3])
@ways
@pytest.mark.parametrize("victim", ["memtrace", "broker"])
def test_the_target_goes_on_after_stops(tracer, victim, way, seed):
    run = Run(tracer, way)
    generator = random.Random(f"{victim} {way} {seed}")
    # One stop outlasts the time for which a thread waits without ptrace.
    for stop in generator.sample([0.7, *(moment(generator) / 5 for _ in range(7))], 8):
        time.sleep(moment(generator) / 5)
        os.kill(run.pid_of(victim), signal.SIGSTOP)
        time.sleep(stop)
        os.kill(run.pid_of(victim), signal.SIGCONT)
    wait_until(tracer.output.exists)
    assert run.talker.finish().stdout == "intact\n"
    run.memtrace.wait()
    profile = tracer.profile()
    assert profile["complete"] == (profile["lost_records"] == 0)
    [target] = profile.with_pid(run.target)
    assert target["exit_status"] == 0 and "in_thread" not in target.by_function("live_bytes")


@pytest.mark.parametrize("victim", ["memtrace", "broker"])
def test_a_kill_also_frees_a_target_that_waits_for_a_stopped_tracer(tracer, victim):
    run = Run(tracer, "launched")
    os.kill(run.pid_of(victim), signal.SIGSTOP)
    time.sleep(0.2)
    os.kill(run.pid_of(victim), signal.SIGKILL)
    run.await_target_free()
    assert run.talker.finish(0 if victim == "broker" else -signal.SIGKILL).stdout == "intact\n"


def test_a_child_whose_exec_a_stopped_memtrace_missed_is_traced_as_the_new_program(tracer):
    script = f"echo ready; read line; {program('service')} requests; true"
    shell = tracer.spawn("sh", "-c", script).await_ready()
    memtrace = tracer.attach(shell.pid, options=["--follow", "--no-holds", "--collect", "heap"])
    memtrace.signal(signal.SIGSTOP)
    wait_until(lambda: status_of(memtrace.pid)["State"].startswith("T"))
    assert shell.ask() == "ready"
    memtrace.signal(signal.SIGCONT)
    wait_until(lambda: breakpoints_in(children_of(shell.pid)["service"]))
    for _ in range(20):
        shell.ask()
        time.sleep(0.05)
    service = tracer.interrupt(memtrace).running("service")[-1]
    assert service.site("leak")["allocations"] > 0


def test_a_stopped_broker_removes_the_probes_when_memtrace_is_killed(tracer):
    run = Run(tracer, "launched")
    os.kill(run.broker, signal.SIGSTOP)
    wait_until(lambda: status_of(run.broker)["State"].startswith("T"))
    run.memtrace.signal(signal.SIGKILL)
    try:
        run.await_target_free()
    finally:
        if not has_ended(run.broker):
            os.kill(run.broker, signal.SIGKILL)
    assert run.talker.finish(-signal.SIGKILL).stdout == "intact\n"
