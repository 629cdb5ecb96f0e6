/* Finds an object's mremap, also in a static program that has been stripped. */
#pragma once

#include "binary/object.h"

/* Where a probe sees its system call return, as in binary/syscalls.h. Empty if it has none. */
GArray *mremap_probe_addresses(struct object *object);
