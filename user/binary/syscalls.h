/* Where a probe sees a function's system calls just after they return. */
#pragma once

#include "binary/object.h"

/*
 * One address (uint64_t) for each system call in the function. There the result and the first four
 * arguments are still in their registers, and control has come from nowhere else.
 */
GArray *syscalls_probe_addresses(struct object *object, const struct symbol *function);
