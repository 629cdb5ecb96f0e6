/*
 * The unwind rules that the kernel has been taught for one process, by mapping, so that those of a
 * library can be taken back when it goes. An MPI library closes hundreds of them as it starts.
 */
#pragma once

#include "process/mappings.h"
#include "stacks/rules.h"

struct lessons;

struct lessons *lessons_new(struct rules *rules);
void lessons_free(struct lessons *lessons);

uint64_t lessons_salt(const struct lessons *lessons);

void lessons_teach(struct lessons *lessons, const struct mappings *mappings, uint64_t address,
                   struct unwind_rule rule);

/* Takes back the rules for mappings that are gone, and for code in none. */
void lessons_revise(struct lessons *lessons, const struct mappings *mappings);
