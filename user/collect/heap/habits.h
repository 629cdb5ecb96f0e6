/* How threads use the allocator: who allocates where, temporaries, and chains of reallocs. */
#pragma once

#include "process/blocks.h"
#include "process/threads.h"
#include "profile/heap.h"

struct habits;

/* `whole`: the process is traced from its first allocation. */
struct habits *habits_new(bool whole);
void habits_free(struct habits *habits);

/* `old` is the block that a realloc started from, with address 0 if it is unknown; else NULL. */
void habits_allocate(struct habits *habits, uint32_t tid, const struct block *block,
                     const struct block *old);
/* `block` is NULL if none is known at `address`. */
void habits_release(struct habits *habits, uint32_t tid, uint64_t address,
                    const struct block *block);

/* Frees of blocks whose allocation was not seen. */
int64_t habits_unmatched_frees(const struct habits *habits);

/* Drops what is kept for threads that have ended. */
void habits_prune(struct habits *habits, const struct threads *threads);

/* Adds to the sites that the ledger has stored. */
void habits_store(struct habits *habits, struct profile_heap *heap);
