"""Look-ups in a process's `sharing`."""

import os

import pytest

from support.host import need
from support.tree import program

SHARING = program("sharing")
CLASSICS = program("sharing_classics")


@pytest.fixture(autouse=True)
def two_cores():
    need(len(os.sched_getaffinity(0)) >= 2, "two cores")


def totals(process):
    """Samples of true and of false sharing."""
    return [sum(map(sum, process["sharing"][kind])) // 2 for kind in ("true", "false")]


def verdict(process):
    """A clear one, or else the totals."""
    true, false = totals(process)
    if true + false == 0 and process["sharing"]["samples_with_address"] >= 100:
        return "none"
    if true + false >= 20 and min(true, false) <= max(true, false) / 10:
        return "true" if true > false else "false"
    return true, false


def top_object(process):
    return process["sharing"]["objects"][0]


def hottest_line(process):
    return next(shared["lines"][0] for shared in process["sharing"]["objects"] if shared["lines"])


def field_names(line):
    return [field["name"] for field in line["fields"]]


def trace_team(tracer, *command, **options):
    """The process, and the numbers that it printed, which end in its threads' ids."""
    numbers = list(map(int, tracer.launch(*command, **options).finish().stdout.split()))
    return tracer.profile().process, numbers
