/* Arithmetic on series of struct profile_point. */
#pragma once

#include "profile/profile.h"

struct time_span {
    int64_t start_ns;
    int64_t end_ns;
};

/* `count` points that divide the span evenly. No peak is lost; the value starts as 0. */
GArray *series_resample(const GArray *series, struct time_span span, size_t count);

int64_t series_highest(const GArray *series);

/*
 * The resident memory of `processes` together, with times counted from `start_unix_ns`. It is an
 * estimate: each series has its own resolution, and a page that two processes map counts twice.
 */
GArray *series_total_resident(const GPtrArray *processes, int64_t start_unix_ns);
