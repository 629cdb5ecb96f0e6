"""The status line, colour and Ctrl-C on a terminal."""

import re
import signal
import time

import pytest

from support.terminal import Terminal
from support.tree import program

COLOUR = re.compile(r"\x1b\[[\d;]*m")
# From saving the cursor to putting it back.
STATUS_LINE = re.compile(r"\x1b7.*?\x1b8")


def test_the_status_line_keeps_out_of_the_targets_output(tracer):
    terminal = Terminal(tracer, "--", "sh", "-c", "printf 'first half, '; read line; echo the rest")
    terminal.await_text("first half, ")
    terminal.await_text("resident")
    terminal.type("\x04")
    screen = terminal.finish()
    drawings = STATUS_LINE.findall(screen)
    assert "1 process" in drawings[0]
    assert "memtrace" not in drawings[-1] and "\x1b[r" in drawings[-1]
    assert "first half, the rest\r\n" in re.sub(r"\x1bD\x1b\[A", "", STATUS_LINE.sub("", screen))


def test_a_file_gets_no_status_line_and_no_colour(tracer):
    memtrace = tracer.launch(program("heap"), "spike", env={"TERM": "xterm"}).finish()
    assert "at_peak" in memtrace.stderr
    assert "\x1b" not in memtrace.stderr and "\r" not in memtrace.stderr


@pytest.mark.parametrize("env, has_colour", [({}, True), ({"NO_COLOR": 1}, False)])
def test_the_summary_on_a_terminal_has_colour_unless_declined(tracer, env, has_colour):
    screen = Terminal(tracer, "--", program("heap"), "peak", env=env).finish()
    assert "at_peak" in screen
    assert bool(COLOUR.search(screen)) == has_colour


def test_ctrl_c_reaches_the_command_once(tracer):
    terminal = Terminal(tracer, "--quiet", "--", program("conduct"), "report_signals")
    report = f"{signal.SIGINT.value}\r\n"
    terminal.await_text("ready")
    terminal.type("\x03")
    terminal.await_text(report)
    time.sleep(0.2)
    terminal.type("\n")
    assert terminal.finish().count(report) == 1
