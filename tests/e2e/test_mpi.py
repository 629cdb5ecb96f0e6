"""Calls and time by routine, under both MPI libraries. See tests/programs/ranks.c."""

import pytest

from support.mpi import MPI_ONLY
from support.profile import functions
from support.tree import MIB, mpirun, program

AFTER_INIT = {"MPI_Comm_rank": 1, "MPI_Comm_size": 1, "MPI_Allreduce": 5, "MPI_Op_create": 1,
              "MPI_Reduce_local": 3, "MPI_Op_free": 1, "MPI_Barrier": 1, "MPI_Finalize": 1}
ALONE = AFTER_INIT | {"MPI_Init": 1}
TWO_RANKS = [ALONE | {"MPI_Send": 7}, ALONE | {"MPI_Recv": 7}]


@pytest.fixture(params=["openmpi", "mpich"])
def library(request):
    return request.param


def check_stack_under_mpi_call(process):
    site = process.site("allocating_operation")
    assert (site["allocations"], site["truncated"]) == (3, False)
    assert "reduce_with_own_operation" in functions(site) and "main" in functions(site)


def test_each_rank_has_its_own_calls_and_memory(tracer, library):
    profile = tracer.trace(*mpirun(library), program("ranks", library))
    ranks = profile.processes[:2]
    assert [rank["rank"] for rank in ranks] == [0, 1]
    assert [rank.routines("calls") for rank in ranks] == TWO_RANKS
    assert [rank.site("run")["live_bytes"] for rank in ranks] == [MIB, 2 * MIB]
    for rank in ranks:
        check_stack_under_mpi_call(rank)


def test_time_in_a_routine_is_what_the_program_measured(tracer, library):
    memtrace = tracer.launch(*mpirun(library), program("ranks", library), options=MPI_ONLY)
    measured = int(memtrace.finish().stdout)
    found = tracer.profile().processes[0].routines("time_ns")["MPI_Barrier"]
    assert measured / 2 < found <= measured


def test_an_mpi_library_that_is_dlopened_is_traced_from_its_first_call(tracer, library):
    profile = tracer.trace(*mpirun(library), program("family"), "load",
                           program("libranks.so", library), options=MPI_ONLY)
    assert [rank.routines("calls") for rank in profile.running("family")] == TWO_RANKS


def test_an_attach_counts_the_calls_from_then_on(tracer, library):
    process = tracer.trace_attached(program("ranks", library)).process
    assert process.routines("calls") == AFTER_INIT
    check_stack_under_mpi_call(process)


@pytest.mark.kernels
def test_a_rank_without_a_launcher_is_traced(tracer):
    process = tracer.trace(program("ranks", "mpich")).process
    assert process.routines("calls") == ALONE
    assert set(process.routines("untimed_calls").values()) == {0}
    check_stack_under_mpi_call(process)
