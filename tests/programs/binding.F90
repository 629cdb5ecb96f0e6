! The calls of binding.cpp, through mpif.h, the mpi module or mpi_f08.
program binding
#if defined(F08)
    use mpi_f08
    implicit none
    type(MPI_Comm) :: reversed
    type(MPI_Datatype) :: triple
    type(MPI_Request) :: request
    type(MPI_Status) :: status
#else
#if defined(MODULE)
    use mpi
    implicit none
#else
    implicit none
    include 'mpif.h'
#endif
    integer :: reversed, triple, request, status(MPI_STATUS_SIZE)
#endif
    integer :: rank, error, sent(100), received(100), counts(2), places(2)

    sent = 0
    counts = 4
    places = [0, 4]
    call MPI_Init(error)
    call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
    call MPI_Comm_split(MPI_COMM_WORLD, 0, -rank, reversed, error)
    call MPI_Type_contiguous(3, MPI_INTEGER, triple, error)
    call MPI_Type_commit(triple, error)
    call MPI_Isend(sent, 5, triple, rank, 0, reversed, request, error) ! /* line: send */
    call MPI_Recv(received, 20, triple, MPI_ANY_SOURCE, 0, reversed, status, error)
    call MPI_Wait(request, MPI_STATUS_IGNORE, error)
    call MPI_Allgather(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, received, 7, MPI_INTEGER, reversed, error)
    call MPI_Alltoallv(sent, counts, places, MPI_INTEGER, received, counts, places, MPI_INTEGER, &
                       reversed, error)
    call MPI_Finalize(error)
end program
