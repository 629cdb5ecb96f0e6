/* The heap collector's part of a process's profile. */
#pragma once

#include "profile/profile.h"

enum site_kind {
    SITE_HEAP, /* the malloc family */
    SITE_MMAP, /* anonymous mappings made outside the allocator */
};

/* One call path. Sizes are the bytes asked for. */
struct profile_site {
    enum site_kind kind;
    const struct profile_stack *stack;
    int64_t allocations;
    int64_t allocated_bytes;
    int64_t peak_bytes;     /* held at the process's heap peak */
    int64_t rss_peak_bytes; /* held at its resident peak */
    int64_t live_bytes;     /* held at the end */
    int64_t live_blocks;
    int64_t unknown_bytes; /* not seen freed, but older than a lost record: not in live_bytes */
    int64_t lost_bytes;    /* optional: the part of live_bytes that no pointer reaches */
};

/* Bins are 0, 1, 2, 3-4, 5-8 and so on. Empty ones are left out. */
struct profile_size_bin {
    int64_t up_to_bytes;
    int64_t allocations;
    int64_t bytes;
};

/* The totals cover SITE_HEAP alone. */
struct profile_heap {
    bool estimated; /* the figures are not exact, as after lost records */
    int64_t allocations;
    int64_t allocated_bytes;
    int64_t frees;
    int64_t failed_allocations;
    int64_t unmatched_frees; /* of blocks older than the trace: before an attach, or inherited */
    int64_t peak_bytes;
    int64_t peak_time_ns;
    int64_t live_bytes;
    int64_t live_blocks;
    int64_t unknown_bytes;
    GArray *sites;  /* struct profile_site */
    GArray *sizes;  /* struct profile_size_bin, ascending */
    GArray *series; /* struct profile_point: heap bytes */
};

struct profile_heap *profile_add_heap(struct profile_process *process);

/* See profile/table.h. */
extern const struct table heap_table, heap_site_table, heap_size_table;
