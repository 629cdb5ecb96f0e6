"""A memory cgroup for one test, of either version."""

import contextlib
import os
from pathlib import Path

from support.host import need, wait_until

ROOT = Path("/sys/fs/cgroup")


def _parent():
    """Below the tests' own cgroup, so that its limits still hold."""
    lines = Path("/proc/self/cgroup").read_text().splitlines()
    own = {controllers: path.lstrip("/") for _, controllers, path in
           (line.split(":", 2) for line in lines)}
    if "memory" in own:
        return ROOT / "memory" / own["memory"]
    # In version 2 a cgroup with processes cannot limit its children, so this may be an ancestor.
    for folder in (ROOT / own[""], *(ROOT / own[""]).parents):
        enabled = folder / "cgroup.subtree_control"
        if enabled.exists() and "memory" in enabled.read_text().split():
            return folder
    return None


def _try_to_remove(folder):
    with contextlib.suppress(OSError):
        folder.rmdir()
    return not folder.exists()


@contextlib.contextmanager
def memory_limit(limit_bytes, name=f"memtrace-test-{os.getpid()}"):
    """Gives a prefix that runs a command within the limit."""
    parent = _parent()
    need(parent and os.access(parent, os.W_OK), "a writable memory cgroup")
    folder = parent / name
    folder.mkdir()
    try:
        for file, value in (("memory.limit_in_bytes", limit_bytes), ("memory.swappiness", 0),
                            ("memory.max", limit_bytes), ("memory.swap.max", 0)):
            if (folder / file).exists():
                (folder / file).write_text(str(value))
        yield ["sh", "-c", 'echo $$ >"$0" && exec "$@"', folder / "cgroup.procs"]
    finally:
        wait_until(lambda: _try_to_remove(folder))
