"""A process that a test starts and talks to."""

import contextlib
import os
import signal
import subprocess
import tempfile

# Who ran the tests, and in which batch job, must not reach memtrace.
INHERITED = {name: os.environ[name] for name in ("PATH", "HOME") if name in os.environ}


class Child:
    """Leads a process group, so that close() ends its descendants too."""

    def __init__(self, command, env=None, **options):
        self._errors = tempfile.TemporaryFile("a+b")
        streams = dict(stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=self._errors)
        group = {} if options.get("start_new_session") else {"process_group": 0}
        self._process = subprocess.Popen(
            list(map(str, command)), text=True, **streams | group | options,
            env=INHERITED | {name: str(value) for name, value in (env or {}).items()})
        self.pid = self._process.pid
        self.stdout = None

    @property
    def stderr(self):
        return os.pread(self._errors.fileno(), 1 << 24, 0).decode(errors="replace")

    def _ending(self, flags):
        """It stays a zombie until close(), which keeps the group's id from being reused."""
        return os.waitid(os.P_PID, self.pid, os.WEXITED | os.WNOWAIT | flags)

    def is_running(self):
        return self._ending(os.WNOHANG) is None

    def read_line(self):
        line = self._process.stdout.readline()
        assert line, f"its output ended early:\n{self.stderr}"
        return line.rstrip("\n")

    def await_ready(self):
        assert self.read_line() == "ready"
        return self

    def write(self, text="\n"):
        self._process.stdin.write(text)
        self._process.stdin.flush()

    def ask(self):
        self.write()
        return self.read_line()

    def signal(self, number):
        os.kill(self.pid, number)

    def wait(self, status=0):
        """A death by signal N is status -N."""
        ending = self._ending(0)
        found = ending.si_status if ending.si_code == os.CLD_EXITED else -ending.si_status
        assert found == status, f"exit status {found}, not {status}:\n{self.stderr}"
        return self

    def finish(self, status=0):
        """Ends its input, keeps the rest of its output as `stdout`, and waits."""
        self._process.stdin.close()
        self.stdout = self._process.stdout.read()
        return self.wait(status)

    def close(self):
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.pid, signal.SIGKILL)
        with self._errors, self._process:
            print(f"stderr of {self._process.args}:\n{self.stderr}")
