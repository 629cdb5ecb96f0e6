/* Two ranks add to neighbouring words of a shared-memory window. */
#include "sharing_threads.h"

#include <mpi.h>

int main(int argc, char **argv)
{
    int rank, unit;
    MPI_Aint size;
    MPI_Win window;
    char *start;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Win_allocate_shared(rank ? 0 : PAGE, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &start, &window);
    MPI_Win_shared_query(window, 0, &size, &unit, &start);
    atomic_long *counters = (atomic_long *)(start + LINE - (size_t)start % LINE);
    MPI_Barrier(MPI_COMM_WORLD);
    for (long until = thread_cpu_ms() + cpu_budget_ms(); thread_cpu_ms() < until;)
        EACH_TURN(i)
    counters[rank]++;
    MPI_Win_free(&window);
    return MPI_Finalize();
}
