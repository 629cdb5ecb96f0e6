"""A memory cgroup of either version, for a benchmark or a test."""

import contextlib
import os
import time
from collections.abc import Iterator
from pathlib import Path

ROOT = Path("/sys/fs/cgroup")


def parent() -> Path | None:
    """Where one can be made: below our own, so that its limits still hold."""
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


class Cgroup:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.prefix = ["sh", "-c", 'echo $$ >"$0" && exec "$@"', str(folder / "cgroup.procs")]

    def _read(self, *names: str) -> int:
        [file] = [self.folder / name for name in names if (self.folder / name).exists()]
        return int(file.read_text())

    def peak_bytes(self) -> int:
        """Like the next, this counts the kernel's memory too, such as BPF maps."""
        return self._read("memory.max_usage_in_bytes", "memory.peak")

    def current_bytes(self) -> int:
        return self._read("memory.usage_in_bytes", "memory.current")

    def limit(self, most_bytes: int) -> None:
        for file, value in (("memory.limit_in_bytes", most_bytes), ("memory.swappiness", 0),
                            ("memory.max", most_bytes), ("memory.swap.max", 0)):
            if (self.folder / file).exists():
                (self.folder / file).write_text(str(value))


@contextlib.contextmanager
def memory_cgroup(name: str = f"memtrace-{os.getpid()}") -> Iterator[Cgroup]:
    """On the way out it waits for its processes to end."""
    above = parent()
    if not above:
        raise SystemExit("no memory cgroup can be made here")
    folder = above / name
    folder.mkdir()
    try:
        yield Cgroup(folder)
    finally:
        while folder.exists():
            with contextlib.suppress(OSError):
                folder.rmdir()
            time.sleep(0.02)
