/* For this folder only. */
#pragma once

#include "binary/decode_x86.h"

/* The function that a call or jump reaches through the loader's table; else NULL. */
const char *branch_import(struct object *object, const struct instruction *branch);
