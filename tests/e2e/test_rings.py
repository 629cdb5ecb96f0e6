"""Several rings, as on a host with many CPUs, give the figures that one gives."""

import signal

import pytest

from support.tree import program

SERVICE = program("service")


@pytest.mark.kernels
def test_processes_whose_rings_are_read_at_once_keep_exact_figures(tracer):
    pairs, requests = 2000, 4
    targets = [tracer.spawn(SERVICE, "requests", pairs + index).await_ready() for index in range(4)]
    memtrace = tracer.attach(*(target.pid for target in targets),
                             options=["--buffers", "3", "--exact"])
    for request in range(requests):
        # From the third on, memtrace knows the stacks and finds a backlog in every ring.
        if request >= 2:
            memtrace.signal(signal.SIGSTOP)
        for target in targets:
            target.ask()
        memtrace.signal(signal.SIGCONT)
    profile = tracer.interrupt(memtrace)
    assert profile["complete"]
    for index, target in enumerate(targets):
        [process] = profile.with_pid(target.pid)
        assert process.totals() == (requests * (1 + pairs + index), requests * 5001 + 64,
                                    requests * 5001)


def test_descendants_spread_over_rings_from_their_first_allocation(tracer):
    script = 'for i in 1 2 3 4 5; do echo | "$0" requests 30000 & done; wait'
    profile = tracer.trace("sh", "-c", script, SERVICE, options=["--buffers", "4"])
    assert profile["complete"]
    assert [process.totals() for process in profile.running("service")] == [(30001, 5065, 5001)] * 5


@pytest.mark.parametrize("options, cause", [
    (["--buffers", "0"], "from 1 to 16"), (["--buffers", "17"], "from 1 to 16"),
    (["--buffers", "2", "--buffer-size", "1G"], "over 1G")])
def test_too_many_rings_are_refused(tracer, options, cause):
    assert cause in tracer.launch("true", options=options).finish(125).stderr
