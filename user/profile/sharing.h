/* The sharing collector's part of a process's profile. All its figures are sampled. */
#pragma once

#include "profile/profile.h"

/* Samples in which one of two threads touched a cache line that the other had just written. */
struct profile_thread_pair {
    int64_t tid_a; /* the lower */
    int64_t tid_b;
    int64_t true_samples;  /* the same bytes */
    int64_t false_samples; /* other bytes of the line */
};

struct profile_sharing {
    int64_t period_ns; /* of a thread's CPU time between samples */
    int64_t samples;
    int64_t samples_with_address;
    GArray *pairs; /* struct profile_thread_pair: only those that communicated */
};

struct profile_sharing *profile_add_sharing(struct profile_process *process);

/* See profile/table.h. */
extern const struct table sharing_table, sharing_pair_table;
