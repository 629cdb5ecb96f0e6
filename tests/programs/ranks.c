/*
 * A known number of calls of each MPI routine, on one rank or two. It is also built as a library,
 * so that MPI can arrive through dlopen.
 */
#include "scenario.h"

#include <mpi.h>

int run(void);

FRAME void allocating_operation(void *in, void *in_out, int *count, MPI_Datatype *type)
{
    (void)in, (void)in_out, (void)count, (void)type;
    keep(malloc(7001));
}

FRAME void reduce_with_own_operation(void)
{
    int in = 1, in_out = 2;
    MPI_Op operation;
    MPI_Op_create(allocating_operation, 1, &operation);
    for (volatile int i = 0; i < 3; i++) {
        MPI_Reduce_local(&in, &in_out, 1, MPI_INT, operation);
        usleep(50000);
    }
    MPI_Op_free(&operation);
}

static void exchange(int rank)
{
    int value = 0;
    for (int i = 0; i < 7; i++) {
        if (rank == 0)
            MPI_Send(&value, 1, MPI_INT, 1, 0, MPI_COMM_WORLD);
        else
            MPI_Recv(&value, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
}

static long monotonic_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

/* Rank 0 prints how long it was in the barrier by its own clock. */
static void wait_for_late_rank(int rank)
{
    if (rank == 1)
        usleep(500000);
    long start = monotonic_ns();
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 0)
        say_number(monotonic_ns() - start);
}

int run(void)
{
    int rank, size, sum = 0;
    MPI_Init(NULL, NULL);
    if (getenv("MEET_TEST"))
        meet_test();
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    keep(malloc((rank + 1) * MIB));
    if (size > 1)
        exchange(rank);
    for (int i = 0; i < 5; i++)
        MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    CHECK(sum == size - 1);
    reduce_with_own_operation();
    wait_for_late_rank(rank);
    return MPI_Finalize();
}

int main(void)
{
    CHECK(run() == 0);
    return 0;
}
