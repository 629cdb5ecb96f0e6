/* The instructions in an object that go to one of its functions. */
#pragma once

#include "binary/object.h"

/*
 * The address (uint64_t) of every direct call of `function` and jump to it. Empty if they cannot
 * all be known. It decodes all of the object's code.
 */
GArray *callers_find(struct object *object, const struct symbol *function);
