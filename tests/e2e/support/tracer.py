"""Runs memtrace and its targets in a test's own folder."""

import signal

from support.child import Child
from support.host import wait_until
from support.profile import Profile
from support.tree import MEMTRACE


class Tracer:
    def __init__(self, directory):
        self.directory = directory
        self.output = directory / "out.memtrace"
        self.options = []
        self._children = []

    def spawn(self, *command, **options):
        """Starts any command. It is killed at the end of the test."""
        self._children.append(Child(command, **{"cwd": self.directory} | options))
        return self._children[-1]

    def command(self, *arguments):
        return [MEMTRACE, "-o", self.output, *self.options, *arguments]

    def launch(self, *command, options=(), under=(), **child_options):
        """`under` is a command that runs memtrace."""
        return self.spawn(*under, *self.command(*options, "--", *command), **child_options)

    def attach(self, *pids, options=(), **child_options):
        """Returns once the probes are in place."""
        memtrace = self.spawn(*self.command(*options, "-p", ",".join(map(str, pids))),
                              **child_options)
        wait_until(lambda: "tracing" in memtrace.stderr or not memtrace.is_running())
        assert "tracing" in memtrace.stderr
        return memtrace

    def profile(self):
        return Profile(self.output)

    def interrupt(self, memtrace):
        memtrace.signal(signal.SIGINT)
        memtrace.wait()
        return self.profile()

    def trace(self, *command, status=0, **launch_options):
        self.launch(*command, **launch_options).finish(status)
        return self.profile()

    def trace_from_meeting(self, *command, options=(), env=None):
        """Attaches when the program says that it is ready, and traces it to its end."""
        target = self.spawn(*command, env=env).await_ready()
        memtrace = self.attach(target.pid, options=options)
        target.finish()
        memtrace.wait()
        return self.profile()

    def trace_attached(self, *command, options=()):
        """The same, from the start of a scenario."""
        return self.trace_from_meeting(*command, options=options, env={"MEET_TEST": 1})

    def close(self):
        while self._children:
            self._children.pop().close()
