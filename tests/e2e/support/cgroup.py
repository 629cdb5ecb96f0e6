"""A memory limit for one test."""

import contextlib
import os

import cgroups
from support.host import need


@contextlib.contextmanager
def memory_limit(limit_bytes, name=f"memtrace-test-{os.getpid()}"):
    """Gives a prefix that runs a command within the limit."""
    parent = cgroups.parent()
    need(parent and os.access(parent, os.W_OK), "a writable memory cgroup")
    with cgroups.memory_cgroup(name) as cgroup:
        cgroup.limit(limit_bytes)
        yield cgroup.prefix
