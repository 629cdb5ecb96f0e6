/* A process's CPU time over the run, in bounded space: when it fills up, every other point goes. */
#pragma once

#include "profile/profile.h"

#include <sys/types.h>

struct cpu_series {
    GArray *points;  /* struct profile_cpu_point; the last is the latest reading */
    int64_t step_ns; /* the least distance of the others */
};

void cpu_series_init(struct cpu_series *series);
void cpu_series_clear(struct cpu_series *series);

/* Does nothing if the process has gone. */
void cpu_series_read(struct cpu_series *series, pid_t pid, int64_t time_ns);
