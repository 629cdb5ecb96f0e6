"""The profile's name, owner and identity."""

import os
import pwd
import shutil
import socket
import subprocess

import pytest

from support.host import KERNEL, need
from support.profile import Profile
from support.tree import MEMTRACE, mpirun, program

HOST = socket.gethostname()
PRINT_PID = ["sh", "-c", "echo $$"]


def files_in(folder):
    return sorted(path.name for path in folder.iterdir())


@pytest.mark.parametrize("env, prefix", [({}, ""), ({"SLURM_JOB_ID": 4711}, "4711."),
                                         ({"PBS_JOBID": "12.head"}, "12.head.")])
def test_the_default_name_has_job_host_and_pid(tracer, env, prefix):
    pid = int(tracer.spawn(MEMTRACE, "--", *PRINT_PID, env=env).finish().stdout)
    assert files_in(tracer.directory) == [f"{prefix}{HOST}.{pid}.memtrace"]


def test_a_folder_gets_the_default_name_inside_it(tracer):
    (tracer.directory / "runs").mkdir()
    pid = int(tracer.spawn(MEMTRACE, "-o", "runs/", "--", *PRINT_PID).finish().stdout)
    assert files_in(tracer.directory / "runs") == [f"{HOST}.{pid}.memtrace"]


@pytest.mark.parametrize("library", ["openmpi", "mpich"])
def test_under_an_mpi_launcher_each_rank_has_a_file_and_rank_0_a_summary(tracer, library):
    job = tracer.spawn(*mpirun(library), MEMTRACE, "-o", "a.memtrace", "--",
                       program("ranks", library)).finish()
    assert files_in(tracer.directory) == ["a.0.memtrace", "a.1.memtrace"]
    assert "a.0.memtrace" in job.stderr and "a.1.memtrace" not in job.stderr
    profile = Profile(*tracer.directory.iterdir())
    assert [process["rank"] for process in profile.running("ranks")] == [0, 1]


def test_the_profile_says_what_ran_and_where(tracer):
    pid = int(tracer.launch("sh", "-c", "echo $$; exit 5").finish(5).stdout)
    profile = tracer.profile()
    expected = {"host": HOST, "pid": pid, "rank": None, "exit_status": 5,
                "command": "sh -c 'echo $$; exit 5'"}
    assert {key: profile.process[key] for key in expected} == expected
    assert profile["format_version"] == 1


@pytest.mark.kernels
def test_the_kernel_decides_the_attach_method(tracer):
    need(not (6, 6) <= KERNEL < (6, 10), "a kernel whose version tells its features")
    method = tracer.trace("true").run["attach_method"]
    assert method == ("uprobe_multi" if KERNEL >= (6, 10) else "perf")


def test_sqlite3_can_query_the_profile(tracer):
    tracer.trace(program("heap"), "peak")
    answer = subprocess.check_output(
        ["sqlite3", tracer.output, "PRAGMA integrity_check; SELECT peak_bytes FROM heap"],
        text=True)
    assert answer.split() == ["ok", "60000"]


@pytest.mark.parametrize("chosen", ["heap", "mpi", "sharing", "heap,sharing"])
def test_only_the_chosen_collectors_have_keys(tracer, chosen):
    process = tracer.trace("true", options=["--collect", chosen]).process
    assert process.keys() & {"heap", "mpi", "sharing"} == set(chosen.split(","))


def test_under_sudo_the_invoking_user_runs_the_command_and_owns_the_profile(tracer):
    user = pwd.getpwnam("nobody")
    os.chown(tracer.directory, user.pw_uid, user.pw_gid)
    heap = shutil.copy(program("heap"), tracer.directory)
    sudo = {"SUDO_UID": user.pw_uid, "SUDO_GID": user.pw_gid, "SUDO_USER": user.pw_name}
    script = f"id -u; id -G; grep CapEff /proc/self/status; exec {heap} peak"
    memtrace = tracer.launch("sh", "-c", script, env=sudo).finish()
    assert memtrace.stdout.split() == [str(user.pw_uid), str(user.pw_gid), "CapEff:", "0" * 16]
    owner = tracer.output.stat()
    assert (owner.st_uid, owner.st_gid) == (user.pw_uid, user.pw_gid)
    assert tracer.profile().running("heap")[0].totals() == (4, 60000, 59999)
