/* Where functions begin and end, also in stripped code. For this folder only. */
#pragma once

#include "binary/object.h"

struct code_range {
    uint64_t start;
    uint64_t end;
};

/* The function, or split-off part of one, that holds `address`. */
bool function_range_at(struct object *object, uint64_t address, struct code_range *range);
