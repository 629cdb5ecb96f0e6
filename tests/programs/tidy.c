/* An MPI program that leaks nothing. */
#include "scenario.h"

#include <mpi.h>

ALLOCATION_SITE(kept, malloc(1001))

static void *volatile global;

int main(int argc, char **argv)
{
    (void)arguments;
    MPI_Init(&argc, &argv);
    global = kept();
    MPI_Barrier(MPI_COMM_WORLD);
    return MPI_Finalize();
}
