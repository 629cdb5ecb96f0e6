"""Profiles of targets that end badly, and checkpoints for when memtrace does."""

import signal

import pytest

from support.cgroup import memory_limit
from support.host import wait_until
from support.profile import report
from support.tree import MIB, program

LIMIT = 128 * MIB


@pytest.fixture
def limited(tracer):
    with memory_limit(LIMIT) as prefix:
        yield prefix
        tracer.close()


def await_checkpoint(tracer, is_wanted):
    def wanted_profile():
        profile = tracer.output.exists() and tracer.profile()
        return profile and is_wanted(profile) and profile
    return wait_until(wanted_profile)


@pytest.mark.parametrize("scenario, number", [("crash", signal.SIGSEGV),
                                              ("killed", signal.SIGKILL)])
def test_a_target_that_dies_has_its_whole_profile(tracer, scenario, number):
    profile = tracer.trace(program("conduct"), scenario, status=128 + number)
    process = profile.process
    assert profile["complete"] and profile["out_of_memory"] == []
    assert (process["ending"], process["exit_status"]) == ("signal", 128 + number)
    assert process.by_function("live_bytes") == {scenario: 6001}
    assert not process.site(scenario)["truncated"]


@pytest.mark.kernels
def test_after_an_oom_kill_the_report_leads_with_the_victim_and_the_limit(tracer, limited):
    profile = tracer.trace(*limited, program("resident"), "hoard", 1024,
                           status=128 + signal.SIGKILL)
    [victim] = profile.running("resident")
    [shortage] = profile["out_of_memory"]
    assert profile["complete"] and victim["ending"] == "oom_kill"
    assert (shortage["killed_pids"], shortage["memory_limit_bytes"]) == ([victim["pid"]], LIMIT)
    assert shortage["peak_total_resident_bytes"] == pytest.approx(LIMIT, rel=0.15)
    assert victim.site("touched_block")["live_bytes"] == pytest.approx(LIMIT, rel=0.15)
    opening = "\n".join(report(tracer.output).splitlines()[:8])
    assert "out of memory" in opening.lower()
    assert str(victim["pid"]) in opening and "128" in opening


def test_nearing_the_memory_limit_writes_a_checkpoint(tracer, limited):
    memtrace = tracer.launch(*limited, program("resident"), "hoard", 120,
                             options=["--interval", "1h"]).await_ready()
    profile = await_checkpoint(tracer, lambda found: found.run["checkpoint"] == "memory_limit")
    assert profile.running("resident")[0].site("touched_block")["live_bytes"] > LIMIT / 2
    memtrace.finish()
    assert tracer.profile()["complete"]


def test_the_last_checkpoint_outlives_memtrace_and_says_what_it_is(tracer):
    memtrace = tracer.launch(program("service"), "requests", options=["--interval", "100ms"])
    assert memtrace.await_ready().ask() == "1"
    await_checkpoint(tracer, lambda found: found.processes and found.process.sites("leak"))
    memtrace.signal(signal.SIGKILL)
    memtrace.finish(-signal.SIGKILL)
    profile = tracer.profile()
    assert (profile["complete"], profile.run["checkpoint"]) == (False, "interval")
    assert profile.process.totals() == (1, 5001, 5001)
    assert "checkpoint" in report(tracer.output).lower()


def test_sigterm_writes_a_checkpoint_while_the_command_runs_on(tracer):
    memtrace = tracer.launch(program("conduct"), "report_signals", options=["--interval", "1h"])
    memtrace.await_ready().signal(signal.SIGTERM)
    profile = await_checkpoint(tracer, lambda found: found.run["checkpoint"] == "signal")
    assert (profile["complete"], profile.process["ending"]) == (False, "running")
    memtrace.finish()
    assert tracer.profile()["complete"]
