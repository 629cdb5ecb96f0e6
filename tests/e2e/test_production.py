"""Processes as they are in production: in containers, replaced on disk, stripped, and Redis."""

import os
import re
import shutil
import socket
import subprocess
import time

import pytest

from support.cgroup import memory_limit
from support.host import children_of, wait_until
from support.profile import functions, report
from support.tree import program

SERVICE = program("service")


def check_named_leak(process):
    assert process.by_function("live_bytes") == {"leak": 5001}
    assert process.site("leak")["stack"][0]["file"].endswith("service.c")


def trace_one_request(tracer, target, pid, options=()):
    memtrace = tracer.attach(pid, options=options)
    assert target.ask() == "1"
    return tracer.interrupt(memtrace).process


def test_a_process_in_other_mount_and_pid_namespaces_has_both_pids_and_its_own_files(tracer):
    inside = tracer.directory / "inside"
    inside.mkdir()
    target = tracer.spawn(
        "unshare", "--mount", "--pid", "--fork", "sh", "-c",
        'mount -t tmpfs none "$0" && cp "$1" "$0/app" && cp "$2" "$0" && '
        'LD_LIBRARY_PATH="$0" exec "$0/app" requests',
        inside, SERVICE, "/lib/x86_64-linux-gnu/libc.so.6").await_ready()
    pid = children_of(target.pid)["app"]
    assert not list(inside.iterdir())
    process = trace_one_request(tracer, target, pid)
    assert (process["pid"], process["inner_pid"]) == (pid, 1)
    check_named_leak(process)


def test_a_containers_id_comes_from_its_cgroup(tracer):
    identity = os.urandom(32).hex()
    with memory_limit(1 << 30, name=f"docker-{identity}.scope") as enter:
        target = tracer.spawn(*enter, SERVICE, "requests").await_ready()
        process = trace_one_request(tracer, target, target.pid)
        target.finish()
    assert (process["container_id"], process["inner_pid"]) == (identity, None)


@pytest.mark.parametrize("replaced", [False, True], ids=["deleted", "replaced"])
def test_a_binary_that_has_gone_from_disk_keeps_its_names(tracer, replaced):
    binary = shutil.copy(SERVICE, tracer.directory)
    target = tracer.spawn(binary, "requests").await_ready()
    os.unlink(binary)
    if replaced:
        shutil.copy(program("heap"), binary)
    check_named_leak(trace_one_request(tracer, target, target.pid))


def test_a_stripped_binary_gets_its_names_from_a_debug_dir(tracer):
    notes = subprocess.check_output(["readelf", "-n", SERVICE], text=True)
    build_id = re.search(r"Build ID: (\w+)", notes)[1]
    debug = tracer.directory / "debug/.build-id" / build_id[:2] / f"{build_id[2:]}.debug"
    debug.parent.mkdir(parents=True)
    subprocess.run(["objcopy", "--only-keep-debug", SERVICE, debug], check=True)
    subprocess.run(["strip", "-o", tracer.directory / "app", SERVICE], check=True)
    target = tracer.spawn(tracer.directory / "app", "requests").await_ready()
    check_named_leak(trace_one_request(tracer, target, target.pid, ["--debug-dir", "debug"]))


def test_redis_under_load_shows_the_path_that_grows_and_loses_nothing(tracer):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = str(probe.getsockname()[1])
    redis = tracer.spawn("redis-server", "--bind", "127.0.0.1", "--port", port, "--save", "")
    wait_until(lambda: "Ready to accept" in redis.read_line())
    memtrace = tracer.attach(redis.pid, options=["--exact", "--max-pause", "1min"])
    tracer.spawn("redis-benchmark", "-h", "127.0.0.1", "-p", port, "-t", "set", "-l", "-c", 4,
                 "-r", 10**9, "-n", 10**9, "-d", 300, stdout=subprocess.DEVNULL)
    time.sleep(4)
    process = tracer.interrupt(memtrace).process

    assert process.heap["lost_bytes"] == 0 and not process.heap["estimated"]
    fastest = max(process.sites(), key=lambda site: site["growth_bytes_per_minute"])
    assert fastest["trend"] == "growing" and "processMultibulkBuffer" in functions(fastest)
    assert "kept growing by" in report("--leaks", tracer.output)
    answer = subprocess.check_output(["redis-cli", "-h", "127.0.0.1", "-p", port, "ping"])
    assert answer == b"PONG\n"
