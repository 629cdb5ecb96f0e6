/* A value over time in bounded space: when it fills up, its intervals double in length. */
#pragma once

#include "profile/profile.h"

#define SERIES_MAX_POINTS 512

struct series {
    GArray *points; /* struct profile_point */
    unsigned shift; /* an interval is 2^shift ns */
};

void series_init(struct series *series);
void series_clear(struct series *series);
void series_add(struct series *series, int64_t time_ns, int64_t value);
void series_store(const struct series *series, GArray *points);
