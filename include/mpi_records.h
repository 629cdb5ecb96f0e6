/* The MPI collector's records. A probe's cookie is its routine's number. */
#pragma once

#include "records.h"

/* Only a thread's outermost calls are sent. */
enum mpi_record_type {
    MPI_ENTERED,
    MPI_RETURNED,
};

struct mpi_call {
    struct record header;
    __u64 entered; /* CLOCK_MONOTONIC */
    __u32 routine;
    __u32 unused;
};
