/* Tells which instruction ran before another. For this folder only. */
#pragma once

#include "binary/object.h"

/*
 * The instruction that ends at `address`. False unless an instruction starts there that no jump
 * leads to. Each function is decoded once.
 */
bool flow_only_predecessor(struct object *object, uint64_t address, uint64_t *predecessor);
