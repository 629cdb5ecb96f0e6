/* What `memtrace snapshot` reads of a process's memory from the kernel, traced or not. */
#pragma once

#include "profile/profile.h"

/* As at the end of the snapshot; for a process that ended before, as at its start. */
struct profile_footprint {
    const char *cgroup;       /* the one that names its service; NULL if unknown */
    const char *slurm_job_id; /* NULL outside a job */
    int64_t uid;
    int64_t started_unix_ns; /* the process's */
    int64_t read_unix_ns;
    int64_t rss_bytes;
    int64_t pss_bytes; /* optional: a page that N processes map counts 1/N */
    int64_t swap_bytes;
    int64_t peak_rss_bytes;   /* over its whole life */
    int64_t limit_used_bytes; /* optional: of the process's memory_limit_bytes, by all in it */
};

struct profile_footprint *profile_add_footprint(struct profile_process *process);

/* See profile/table.h. */
extern const struct table footprint_table;
