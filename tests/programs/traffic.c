/* MPI traffic that a timeline must pair and a replay must translate. It needs four ranks. */
#include <mpi.h>
#include <pthread.h>
#include <string.h>
#include <unistd.h>

#define RANKS 4
#define LARGE 100000

static char out[RANKS * LARGE], in[RANKS * LARGE], spare[2 * LARGE];
static int rank, next, previous;

/* Five messages from each rank to the next: 100, 200, 300, 300 and LARGE bytes. */
static void messages(void)
{
    MPI_Comm world = MPI_COMM_WORLD;
    MPI_Request requests[4];
    MPI_Sendrecv(out, 100, MPI_BYTE, next, 1, in, 100, MPI_BYTE, previous, 1, world,
                 MPI_STATUS_IGNORE);
    MPI_Irecv(in, 1000, MPI_BYTE, MPI_ANY_SOURCE, 2, world, &requests[0]);
    MPI_Send(out, 200, MPI_BYTE, next, 2, world);
    MPI_Wait(&requests[0], MPI_STATUS_IGNORE);
    MPI_Send(out, 1, MPI_BYTE, MPI_PROC_NULL, 0, world);

    MPI_Recv_init(in, 300, MPI_BYTE, previous, 3, world, &requests[0]);
    MPI_Send_init(out, 300, MPI_BYTE, next, 3, world, &requests[1]);
    for (int i = 0; i < 2; i++) {
        MPI_Startall(2, requests);
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    }

    /* All send before any receives, which only buffering allows. */
    MPI_Buffer_attach(spare, sizeof spare);
    MPI_Bsend(out, LARGE, MPI_BYTE, next, 4, world);
    MPI_Barrier(world);
    MPI_Recv(in, LARGE, MPI_BYTE, previous, 4, world, MPI_STATUS_IGNORE);
}

static void collectives(MPI_Comm comm)
{
    int size, self, counts[RANKS], own[RANKS], places[RANKS];
    MPI_Comm_size(comm, &size);
    MPI_Comm_rank(comm, &self);
    for (int i = 0; i < size; i++) {
        counts[i] = 10 * (i + 1);
        own[i] = 10 * (self + 1);
        places[i] = 100 * i;
    }
    int root = size - 1;
    MPI_Barrier(comm);
    MPI_Bcast(out, LARGE, MPI_BYTE, root, comm);
    MPI_Reduce(out, in, 3, MPI_INT, MPI_SUM, root, comm);
    MPI_Allreduce(MPI_IN_PLACE, in, 4, MPI_INT, MPI_SUM, comm);
    MPI_Scan(out, in, 5, MPI_INT, MPI_SUM, comm);
    MPI_Gather(out, 21, MPI_BYTE, in, 21, MPI_BYTE, root, comm);
    MPI_Scatter(out, 22, MPI_BYTE, in, 22, MPI_BYTE, root, comm);
    MPI_Allgather(out, 23, MPI_BYTE, in, 23, MPI_BYTE, comm);
    MPI_Alltoall(out, 24, MPI_BYTE, in, 24, MPI_BYTE, comm);
    MPI_Gatherv(out, counts[self], MPI_BYTE, in, counts, places, MPI_BYTE, root, comm);
    MPI_Scatterv(out, counts, places, MPI_BYTE, in, counts[self], MPI_BYTE, root, comm);
    MPI_Allgatherv(out, counts[self], MPI_BYTE, in, counts, places, MPI_BYTE, comm);
    MPI_Alltoallv(out, counts, places, MPI_BYTE, in, own, places, MPI_BYTE, comm);
    MPI_Reduce_scatter(out, in, counts, MPI_BYTE, MPI_BOR, comm);
    MPI_Request request;
    MPI_Iallreduce(out, in, 6, MPI_INT, MPI_SUM, comm, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void *receive(void *unused)
{
    MPI_Recv(in, LARGE, MPI_BYTE, previous, 5, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    return unused;
}

/* Each rank is in its receive before it sends. */
static void threads(void)
{
    pthread_t receiver;
    pthread_create(&receiver, NULL, receive, NULL);
    usleep(100000);
    MPI_Ssend(out, LARGE, MPI_BYTE, next, 5, MPI_COMM_WORLD);
    pthread_join(receiver, NULL);
    collectives(MPI_COMM_WORLD);
}

int main(int argc, char **argv)
{
    int provided;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    next = (rank + 1) % RANKS;
    previous = (rank + RANKS - 1) % RANKS;
    if (argc > 1 && strcmp(argv[1], "threads") == 0) {
        threads();
    } else {
        messages();
        collectives(MPI_COMM_WORLD);
        MPI_Comm three_and_one;
        MPI_Comm_split(MPI_COMM_WORLD, rank == 1, -rank, &three_and_one);
        collectives(three_and_one);
    }
    return MPI_Finalize();
}
