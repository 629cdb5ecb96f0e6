/* Addresses from `start` up to, but without, `end`. */
#pragma once

#include <stdint.h>

struct range {
    uint64_t start;
    uint64_t end;
};
