/* The clock that records carry. */
#pragma once

#include <stdint.h>
#include <time.h>

#define NS_PER_MS INT64_C(1000000)
#define NS_PER_SECOND INT64_C(1000000000)

/* As BPF programs read it: without the offset of a time namespace. */
int64_t monotonic_ns(void);
