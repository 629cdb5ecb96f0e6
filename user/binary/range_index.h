/* Address ranges that may nest or overlap, each with a value. For this folder only. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct range_index;

struct indexed_range {
    uint64_t start;
    uint64_t end;
    size_t value;
};

struct range_index *range_index_new(void);
void range_index_free(struct range_index *index);

void range_index_add(struct range_index *index, uint64_t start, uint64_t end, size_t value);

/*
 * The ranges that hold `address`, latest start first. Pass NULL and then each result as `previous`,
 * until the result is NULL.
 */
const struct indexed_range *range_index_next(struct range_index *index, uint64_t address,
                                             const struct indexed_range *previous);

/* Whether a range, be it empty, starts in [first, last]. */
bool range_index_any_between(struct range_index *index, uint64_t first, uint64_t last);
