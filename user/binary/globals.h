/* What an object's symbol table says of an address in its data, or of an allocating function. */
#pragma once

#include "binary/object.h"

struct global {
    char *name; /* as in the source; the caller frees it */
    uint64_t address;
    uint64_t size;
};

bool globals_find(struct object *object, uint64_t address, struct global *global);

bool globals_is_operator_new(struct object *object, uint64_t address);
