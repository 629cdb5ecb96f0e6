/* A process's resident memory: its peak, and its course over time. */
#pragma once

#include "process/series.h"

#include <sys/types.h>

struct resident_bytes {
    int64_t anonymous;
    int64_t file;
    int64_t shared;
};

struct resident {
    int64_t now; /* all three kinds together, as are the next two */
    int64_t first;
    int64_t peak;
    struct resident_bytes at_peak;
    int64_t peak_time_ns;
    struct series series;
};

void resident_init(struct resident *resident);
void resident_clear(struct resident *resident);

/* True if this is a new peak. */
bool resident_update(struct resident *resident, int64_t time_ns, struct resident_bytes bytes);

/* From /proc. False if the process has gone. */
bool resident_read(pid_t id, struct resident_bytes *bytes, int64_t *high_water_mark);

void resident_store(const struct resident *resident, struct profile_resident *stored);
