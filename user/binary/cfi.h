/* Call-frame information, through libdw, reduced to the rules that the stack walkers follow. */
#pragma once

#include "binary/object.h"
#include "unwind_rule.h"

/*
 * The rule that holds at `address`. For a frame that made a call, pass the return address less
 * one. Answers are cached in the object.
 */
struct unwind_rule cfi_rule_at(struct object *object, uint64_t address);

/* Whether the object has call-frame information for `address`, be it usable or not. */
bool cfi_describes(struct object *object, uint64_t address);
/* The first address from `address` on that has none, or else `limit`. */
uint64_t cfi_described_until(struct object *object, uint64_t address, uint64_t limit);
