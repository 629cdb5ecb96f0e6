"""The thread matrix from timer samples. The margins allow for a busy machine."""

import os

import pytest

from support.host import need
from support.tree import program

SHARING = program("sharing")


@pytest.fixture(autouse=True)
def two_cores():
    need(len(os.sched_getaffinity(0)) >= 2, "two cores")


def totals(process):
    """Samples of true and of false sharing."""
    return [sum(map(sum, process["sharing"][kind])) // 2 for kind in ("true", "false")]


def test_one_counter_is_true_sharing(tracer):
    true, false = totals(tracer.trace(SHARING, "same_counter").process)
    assert true >= 20 and false <= true / 10


def test_two_counters_on_one_line_are_false_sharing(trace_either_way):
    true, false = totals(trace_either_way(SHARING, "same_line").process)
    assert false >= 20 and true <= false / 10


def test_counters_on_separate_lines_are_not_sharing(tracer):
    process = tracer.trace(SHARING, "separate_lines").process
    assert process["sharing"]["samples_with_address"] >= 200
    assert totals(process) == [0, 0]


def test_the_matrix_is_symmetric_and_in_the_order_of_the_threads(tracer):
    first, second = map(int, tracer.launch(SHARING, "same_line").finish().stdout.split())
    sharing = tracer.profile().process["sharing"]
    cells = {(row_tid, column_tid): cell
             for row_tid, row in zip(sharing["threads"], sharing["false"], strict=True)
             for column_tid, cell in zip(sharing["threads"], row, strict=True) if cell}
    assert cells.keys() == {(first, second), (second, first)}
    assert cells[first, second] == cells[second, first]


@pytest.mark.kernels
def test_threads_are_sampled_by_their_cpu_time(tracer):
    sharing = tracer.trace(SHARING, "separate_lines", options=["--collect", "sharing"]
                           ).process["sharing"]
    assert 0.2 < sharing["samples"] * sharing["period_ns"] / 1e9 < 4
