/* What a rank has had of the processor, from /proc. */
#pragma once

#include "process/process.h"
#include "profile/mpi.h"

struct usage {
    bool known;
    int64_t user_ns;
    int64_t system_ns;
    int64_t voluntary_switches; /* of the threads that are alive */
    int64_t involuntary_switches;
    int64_t cpu;
};

/* Leaves `usage` as it was if the process has gone. */
void usage_read(const struct process *process, struct usage *usage);
void usage_store(const struct usage *first, const struct usage *last, struct profile_mpi *mpi);
