/*
 * Keeps one copy of the objects, frames and stacks that several files have in common. The ranks of
 * a job have nearly all of them in common, and they are most of each file.
 */
#pragma once

#include "profile/table.h"

struct pool *pool_new(void);
void pool_free(struct pool *pool);

/*
 * Frees those of the table's rows from `first` on that equal a pooled one, and pools the others.
 * `replacements` has an element for each such row, and gets the row that now stands for it. Nothing
 * may point to these rows yet. Tables of runs and processes are left alone.
 */
void pool_share(struct pool *pool, const struct table *table, struct profile *profile, size_t first,
                GPtrArray *replacements);

/* The same for the last of the profile's objects, frames or stacks. `pool` may be NULL. */
void *pool_share_last(struct pool *pool, struct profile *profile, GPtrArray *rows);

/* Call it before the table's rows from `first` on are freed. */
void pool_forget(struct pool *pool, const struct table *table, const struct profile *profile,
                 size_t first);
