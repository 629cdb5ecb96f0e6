/* Where a process's MPI time went. */
#pragma once

#include "profile/mpi.h"

/* The routines, as const struct profile_routine, those that took longest first. */
GPtrArray *routines_rank(const struct profile_mpi *mpi);

struct routine_totals {
    int64_t calls;
    int64_t untimed_calls;
    int64_t time_ns;
};

/* All 0 if `mpi` is NULL. */
struct routine_totals routines_total(const struct profile_mpi *mpi);

/* The routines of all `processes`, as struct profile_routine summed by name, longest first. */
GArray *routines_merge(const GPtrArray *processes);
