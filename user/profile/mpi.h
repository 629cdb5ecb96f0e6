/* The MPI collector's part of a process's profile. */
#pragma once

#include "profile/profile.h"

/* The program's own calls of one routine; the library's calls to itself are not among them. */
struct profile_routine {
    const char *name; /* "MPI_Send" */
    int64_t calls;
    int64_t time_ns;
    int64_t bytes;         /* optional */
    int64_t untimed_calls; /* of `calls`: not seen to return, so `time_ns` lacks them */
};

struct profile_mpi {
    GArray *routines; /* struct profile_routine; empty for a process that made no MPI call */
};

struct profile_mpi *profile_add_mpi(struct profile_process *process);

/* See profile/table.h. */
extern const struct table mpi_table, mpi_routine_table;
