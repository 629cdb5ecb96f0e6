// The calls that binding.F90 and binding.py make too. With an argument, an error handler throws.
#include <mpi.h>
#include <stdexcept>

static int sent[100], received[100];

static void throw_error(MPI_Comm *, int *, ...)
{
    throw std::runtime_error("an MPI call failed");
}

static int count_throws()
{
    MPI_Errhandler handler;
    MPI_Comm_create_errhandler(throw_error, &handler);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, handler);
    int caught = 0;
    for (int i = 0; i < 3; i++) {
        try {
            MPI_Send(sent, 1, MPI_INT, 99, 0, MPI_COMM_WORLD);
        } catch (const std::runtime_error &) {
            caught++;
        }
    }
    return caught;
}

static int exchange()
{
    int rank, counts[] = {4, 4}, places[] = {0, 4};
    MPI_Comm reversed;
    MPI_Datatype triple;
    MPI_Request request;
    MPI_Status status;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_split(MPI_COMM_WORLD, 0, -rank, &reversed);
    MPI_Type_contiguous(3, MPI_INT, &triple);
    MPI_Type_commit(&triple);
    MPI_Isend(sent, 5, triple, rank, 0, reversed, &request); /* line: send */
    MPI_Recv(received, 20, triple, MPI_ANY_SOURCE, 0, reversed, &status);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Allgather(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, received, 7, MPI_INT, reversed);
    return MPI_Alltoallv(sent, counts, places, MPI_INT, received, counts, places, MPI_INT,
                         reversed);
}

int main(int argc, char **)
{
    MPI_Init(nullptr, nullptr);
    int status = argc > 1 ? count_throws() : exchange();
    MPI_Finalize();
    return status;
}
