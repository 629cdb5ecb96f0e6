/* Sums and orders of a profile's numbers, which in a damaged file can be anything. */
#pragma once

#include <stdint.h>

static inline int64_t saturating_add(int64_t a, int64_t b)
{
    int64_t sum = 0;
    if (__builtin_add_overflow(a, b, &sum))
        return a < 0 ? INT64_MIN : INT64_MAX;
    return sum;
}

static inline int64_t saturating_subtract(int64_t a, int64_t b)
{
    return saturating_add(a, b == INT64_MIN ? INT64_MAX : -b);
}

static inline void accumulate(int64_t *sum, int64_t value)
{
    *sum = saturating_add(*sum, value);
}

/* For sort functions: ascending. */
static inline int compare_numbers(int64_t a, int64_t b)
{
    return (a > b) - (a < b);
}
