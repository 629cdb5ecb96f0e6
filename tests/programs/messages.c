/* MPI traffic whose sizes and peers follow from arithmetic. See tests/e2e/test_mpi_traffic.py. */
#include "mpi_scenario.h"

/* To the next rank of the communicator, and from the one before. */
FRAME void pass_on(MPI_Comm communicator, int count, MPI_Datatype type)
{
    int own, members;
    MPI_Comm_rank(communicator, &own);
    MPI_Comm_size(communicator, &members);
    MPI_Sendrecv(out, count, type, (own + 1) % members, 0, in, count, type,
                 (own + members - 1) % members, 0, communicator, MPI_STATUS_IGNORE);
}

/* Each kind of communicator sends its own power of ten. For four ranks. */
static void peers(void)
{
    MPI_Comm reversed, halves, grid, columns, between, copy;
    MPI_Datatype thousand;
    start();
    MPI_Comm_split(WORLD, 0, -rank, &reversed);
    MPI_Comm_split(WORLD, rank % 2, rank, &halves);
    MPI_Cart_create(reversed, 2, (int[]){2, 2}, (int[]){0, 0}, 0, &grid);
    MPI_Cart_sub(grid, (int[]){0, 1}, &columns);
    MPI_Intercomm_create(halves, 0, WORLD, 1 - rank % 2, 9, &between);
    MPI_Type_vector(25, 5, 7, MPI_DOUBLE, &thousand);
    MPI_Type_commit(&thousand);
    meet_later();

    pass_on(WORLD, 1, MPI_BYTE);
    pass_on(reversed, 10, MPI_CHAR);
    pass_on(halves, 25, MPI_INT);
    pass_on(columns, 1, thousand);
    pass_on(between, 10, thousand);
    MPI_Type_free(&thousand);
    MPI_Comm_free(&reversed);
    MPI_Comm_dup(WORLD, &copy); /* it gets the handle that `reversed` had */
    pass_on(copy, 100000, MPI_BYTE);
    MPI_Finalize();
}

static MPI_Datatype new_type(int bytes)
{
    MPI_Datatype type;
    MPI_Type_contiguous(bytes, MPI_BYTE, &type);
    MPI_Type_commit(&type);
    return type;
}

/* Every handle is used once and freed at once, and many are alive together. */
static void short_lived(void)
{
    MPI_Datatype many[300];
    start();
    for (int i = 1; i <= 500; i++) {
        MPI_Datatype type = new_type(2 * i);
        pass_on(MPI_COMM_SELF, 1, type);
        MPI_Type_free(&type);
    }
    for (int i = 0; i < 300; i++) {
        MPI_Type_contiguous(i, MPI_DOUBLE_INT, &many[i]);
        MPI_Type_commit(&many[i]);
        pass_on(MPI_COMM_SELF, 1, many[i]);
    }
    for (int i = 0; i < 20; i++) {
        MPI_Comm communicator;
        MPI_Comm_split(WORLD, i % 2 ? rank : 0, 0, &communicator);
        pass_on(communicator, 1, MPI_BYTE);
        MPI_Comm_free(&communicator);
    }
    MPI_Finalize();
}

static void send_specially(void)
{
    MPI_Request requests[2];
    MPI_Send(out, 999, MPI_INT, MPI_PROC_NULL, 0, WORLD);
    MPI_Send(out, 3, MPI_INT, 1, 1, WORLD); /* line: three ints */
    MPI_Ssend(out, 5, MPI_INT, 1, 2, WORLD);
    MPI_Send(out, 0, MPI_INT, 1, 3, WORLD);
    MPI_Send(out, 7, MPI_INT, 1, 4, WORLD);
    MPI_Send_init(out, 100, MPI_INT, 1, 5, WORLD, &requests[0]);
    MPI_Send_init(out, 1000, MPI_INT, 1, 6, WORLD, &requests[1]);
    meet_later();
    for (int i = 0; i < 3; i++) {
        MPI_Startall(2, requests);
        MPI_Waitall(2, requests, (MPI_Status[2]){0});
    }
    MPI_Start(&requests[0]);
    MPI_Wait(&requests[0], MPI_STATUS_IGNORE);
    MPI_Request_free(&requests[0]);
    MPI_Request_free(&requests[1]);
}

static void receive_specially(void)
{
    MPI_Status status;
    MPI_Request request;
    MPI_Message message;
    MPI_Recv(in, 999, MPI_INT, MPI_PROC_NULL, 0, WORLD, &status);
    MPI_Recv(in, 100, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &status);
    MPI_Irecv(in, 50, MPI_INT, MPI_ANY_SOURCE, 2, WORLD, &request);
    MPI_Wait(&request, &status);
    MPI_Recv(in, 10, MPI_INT, MPI_ANY_SOURCE, 3, WORLD, MPI_STATUS_IGNORE);
    MPI_Mprobe(MPI_ANY_SOURCE, 4, WORLD, &message, &status);
    MPI_Mrecv(in, 20, MPI_INT, &message, &status);
    meet_later();
    for (int i = 0; i < 7; i++)
        MPI_Recv(in, 1000, MPI_INT, 0, 5 + i % 2, WORLD, &status);
}

static void specials(void)
{
    start();
    (rank ? receive_specially : send_specially)();
    MPI_Finalize();
}

/* For three ranks. Rank r's share of a vector is r + 1. What does not matter is made invalid. */
static void collectives(void)
{
    int shares[] = {1, 2, 3}, places[] = {0, 64, 128};
    MPI_Datatype none = MPI_DATATYPE_NULL, types[] = {MPI_CHAR, MPI_SHORT, MPI_INT};
    MPI_Request request;
    MPI_Comm ring;
    start();
    int own[] = {rank + 1, rank + 1, rank + 1};
    MPI_Datatype own_types[] = {types[rank], types[rank], types[rank]};
    bool root = rank == 1;
    MPI_Bcast(out, 10, MPI_INT, 1, WORLD);
    MPI_Reduce(root ? MPI_IN_PLACE : out, in, 11, MPI_INT, MPI_SUM, 1, WORLD);
    MPI_Allreduce(MPI_IN_PLACE, in, 12, MPI_INT, MPI_SUM, WORLD);
    MPI_Gather(root ? MPI_IN_PLACE : out, root ? 99 : 13, root ? none : MPI_INT, in, root ? 13 : 99,
               root ? MPI_INT : none, 1, WORLD);
    MPI_Scatter(out, root ? 14 : 99, root ? MPI_INT : none, root ? MPI_IN_PLACE : in,
                root ? 99 : 14, root ? none : MPI_INT, 1, WORLD);
    MPI_Allgather(MPI_IN_PLACE, 99, none, in, 15, MPI_INT, WORLD);
    MPI_Alltoall(out, 16, MPI_INT, in, 16, MPI_INT, WORLD);
    MPI_Gatherv(root ? MPI_IN_PLACE : out, root ? 99 : rank + 1, MPI_INT, in, root ? shares : NULL,
                places, MPI_INT, 1, WORLD);
    MPI_Scatterv(out, root ? shares : NULL, places, MPI_INT, in, rank + 1, MPI_INT, 1, WORLD);
    MPI_Allgatherv(MPI_IN_PLACE, 99, none, in, shares, places, MPI_INT, WORLD);
    MPI_Alltoallv(out, shares, places, MPI_INT, in, own, places, MPI_INT, WORLD);
    MPI_Alltoallw(out, shares, places, types, in, own, places, own_types, WORLD);
    MPI_Reduce_scatter(out, in, shares, MPI_INT, MPI_SUM, WORLD);
    MPI_Iallreduce(out, in, 17, MPI_INT, MPI_SUM, WORLD, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Cart_create(WORLD, 1, &size, (int[]){1}, 0, &ring);
    MPI_Neighbor_allgather(out, 18, MPI_INT, in, 18, MPI_INT, ring);
    MPI_Neighbor_alltoallv(out, (int[]){5, 6}, places, MPI_INT, in, (int[]){6, 5}, places, MPI_INT,
                           ring);
    MPI_Finalize();
}

/* For five ranks: 0 and 1 on one side of an inter-communicator, and each with arcs to the later. */
static void groups_and_graphs(void)
{
    MPI_Comm side, between, graph;
    int all[] = {0, 1, 2, 3, 4}, ones[] = {1, 1, 1, 1, 1};
    start();
    MPI_Comm_split(WORLD, rank < 2, rank, &side);
    MPI_Intercomm_create(side, 0, WORLD, rank < 2 ? 2 : 0, 0, &between);
    int root = rank == 1 ? MPI_ROOT : rank == 0 ? MPI_PROC_NULL : 1;
    MPI_Bcast(out, 10, MPI_INT, root, between);
    MPI_Gatherv(out, 1, MPI_INT, in, ones, all, MPI_INT, root, between);
    MPI_Allreduce(out, in, 1, MPI_INT, MPI_SUM, side);
    MPI_Allreduce(out, in, 2, MPI_INT, MPI_SUM, WORLD);
    MPI_Dist_graph_create_adjacent(WORLD, rank, all, ones, 4 - rank, all + rank + 1, ones,
                                   MPI_INFO_NULL, 0, &graph);
    MPI_Neighbor_alltoallv(out, ones, all, MPI_INT, in, ones, all, MPI_INT, graph);
    MPI_Finalize();
}

static MPI_Request *expect(int tag, MPI_Request *request)
{
    MPI_Irecv(in, 100, MPI_BYTE, MPI_ANY_SOURCE, tag, WORLD, request);
    MPI_Send(out, tag, MPI_BYTE, 0, tag, WORLD);
    return request;
}

/* For one rank. Each way of completing a receive has its own tag, which is also the size. */
static void completions(void)
{
    MPI_Request pair[2], *second = &pair[1];
    MPI_Status statuses[2];
    int done, index, indices[2];
    start();
    MPI_Irecv(in, 1, MPI_BYTE, 0, 99, WORLD, &pair[0]);
    expect(1, second);
    MPI_Waitany(2, pair, &index, statuses);
    expect(2, second);
    MPI_Waitsome(2, pair, &done, indices, statuses);
    for (expect(3, second), done = 0; !done;)
        MPI_Test(second, &done, statuses);
    for (expect(4, second), done = 0; !done;)
        MPI_Testany(2, pair, &index, &done, statuses);
    for (expect(5, second), done = 0; !done;)
        MPI_Testsome(2, pair, &done, indices, statuses);
    expect(6, second);
    MPI_Testall(2, pair, &done, statuses); /* the first is not complete */
    MPI_Cancel(&pair[0]);
    while (!done)
        MPI_Testall(2, pair, &done, statuses);
    MPI_Finalize();
}

/* For one rank. The second datatype gets the first one's handle. */
static void reused_handle(void)
{
    start();
    MPI_Datatype type = new_type(1000);
    meet_test();
    pass_on(WORLD, 1, type);
    MPI_Type_free(&type);
    type = new_type(7);
    meet_test();
    pass_on(WORLD, 1, type);
    MPI_Finalize();
}

static void windows_and_files(void)
{
    MPI_Comm reversed;
    MPI_Win window;
    MPI_File file;
    MPI_Status status;
    void *memory;
    start();
    MPI_Comm_split(WORLD, 0, -rank, &reversed);
    MPI_Win_allocate(4096, 1, MPI_INFO_NULL, reversed, &memory, &window);
    MPI_Win_fence(0, window);
    MPI_Put(out, 10, MPI_INT, rank, 0, 10, MPI_INT, window);
    MPI_Get(in, 20, MPI_INT, rank, 1024, 20, MPI_INT, window);
    MPI_Accumulate(out, 30, MPI_INT, rank, 2048, 30, MPI_INT, MPI_SUM, window);
    MPI_Win_fence(0, window);
    MPI_Win_free(&window);

    MPI_File_open(WORLD, "data", MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &file);
    MPI_File_write_at_all(file, 1000 * (MPI_Offset)rank, out, 250, MPI_INT, &status);
    MPI_File_sync(file);
    MPI_Barrier(WORLD);
    MPI_File_read_at(file, 1500, in, 5000, MPI_BYTE, &status); /* past the end */
    MPI_File_close(&file);
    MPI_Finalize();
}

#if MPI_VERSION >= 4
static void version_four(void)
{
    MPI_Request request;
    start();
    MPI_Sendrecv_c(out, 10, MPI_INT, 1 - rank, 0, in, 10, MPI_INT, 1 - rank, 0, WORLD,
                   MPI_STATUS_IGNORE);
    MPI_Alltoallv_c(out, (MPI_Count[]){3, 3}, (MPI_Aint[]){0, 8}, MPI_INT, in, (MPI_Count[]){3, 3},
                    (MPI_Aint[]){0, 8}, MPI_INT, WORLD);
    MPI_Allreduce_init(out, in, 5, MPI_INT, MPI_SUM, WORLD, MPI_INFO_NULL, &request);
    for (int i = 0; i < 2; i++) {
        MPI_Start(&request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
    MPI_Request_free(&request);
    MPI_Isendrecv(out, 100, MPI_INT, 1 - rank, 0, in, 100, MPI_INT, 1 - rank, 0, WORLD, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    if (rank == 0)
        MPI_Psend_init(out, 4, 250, MPI_INT, 1, 0, WORLD, MPI_INFO_NULL, &request);
    else
        MPI_Precv_init(in, 4, 250, MPI_INT, 0, 0, WORLD, MPI_INFO_NULL, &request);
    MPI_Startall(1, &request);
    if (rank == 0)
        MPI_Pready_range(0, 3, request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Request_free(&request);
    MPI_Finalize();
}
#else
static void version_four(void)
{
    CHECK(MPI_VERSION >= 4);
}
#endif

static void over_four_gibibytes(void)
{
    start();
    for (int i = 0; i < 4100; i++)
        MPI_Sendrecv(out, sizeof(out), MPI_BYTE, 0, 0, in, sizeof(in), MPI_BYTE, 0, 0, WORLD,
                     MPI_STATUS_IGNORE);
    MPI_Finalize();
}

/* More requests than one record has room for. */
static void many_requests(void)
{
    static MPI_Request requests[3000];
    static MPI_Status statuses[3000];
    start();
    for (int i = 0; i < 1500; i++) {
        MPI_Irecv(in + i, 1, MPI_BYTE, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &requests[i]);
        MPI_Send_init(out, 1, MPI_BYTE, 1 - rank, i, WORLD, &requests[1500 + i]);
    }
    MPI_Startall(1500, requests + 1500);
    MPI_Waitall(3000, requests, statuses);
    MPI_Finalize();
}

static void *exchange_in_thread(void *communicator)
{
    for (int i = 0; i < 50; i++)
        pass_on(*(MPI_Comm *)communicator, 2, MPI_INT);
    return NULL;
}

static void threads(void)
{
    MPI_Comm communicators[3];
    pthread_t others[3];
    start_at(MPI_THREAD_MULTIPLE);
    for (int i = 0; i < 3; i++)
        MPI_Comm_split(WORLD, 0, -rank, &communicators[i]);
    for (int i = 0; i < 3; i++)
        others[i] = start_thread(exchange_in_thread, &communicators[i]);
    for (int i = 0; i < 3; i++)
        pthread_join(others[i], NULL);
    MPI_Finalize();
}

SCENARIOS(SCENARIO(peers), SCENARIO(short_lived), SCENARIO(specials), SCENARIO(collectives),
          SCENARIO(windows_and_files), SCENARIO(version_four), SCENARIO(over_four_gibibytes),
          SCENARIO(many_requests), SCENARIO(threads), SCENARIO(groups_and_graphs),
          SCENARIO(completions), SCENARIO(reused_handle))
