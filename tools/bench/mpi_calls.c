/* mpi_calls ROUNDS: one rank sends, receives and reduces, and prints the nanoseconds per call. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

#define CALLS_IN_A_ROUND 3

int main(int argc, char **argv)
{
    long rounds = argc > 1 ? strtol(argv[1], NULL, 10) : 1;
    double out = 1, in;
    MPI_Status status;
    MPI_Init(NULL, NULL);
    double start = MPI_Wtime();
    for (long i = 0; i < rounds; i++) {
        MPI_Send(&out, 1, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD);
        MPI_Recv(&in, 1, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD, &status);
        MPI_Allreduce(&in, &out, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    }
    printf("%.1f\n", (MPI_Wtime() - start) * 1e9 / (double)(rounds * CALLS_IN_A_ROUND));
    return MPI_Finalize();
}
