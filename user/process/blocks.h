/*
 * A process's live heap blocks by address: an open-addressed table, split into shards that grow on
 * their own, so that no record waits for millions of blocks to move.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct block {
    uint64_t address; /* never 0 */
    uint64_t size : 44;
    uint64_t weight : 20; /* how many blocks it stands for */
    uint32_t site;
    uint32_t birth; /* as block_birth() gives it */
};

/* In steps of about a millisecond, which last for 52 days. */
static inline uint32_t block_birth(int64_t time_ns)
{
    int64_t steps = time_ns >> 20;
    return steps > UINT32_MAX ? UINT32_MAX : (uint32_t)steps;
}

struct blocks;

struct blocks *blocks_new(void);
void blocks_free(struct blocks *blocks);

/* True if a block was at that address already; it is then in `replaced`. */
bool blocks_put(struct blocks *blocks, const struct block *block, struct block *replaced);
bool blocks_take(struct blocks *blocks, uint64_t address, struct block *taken);

/* The block that holds a byte, or NULL. It takes microseconds, and lasts until the table changes.
 */
const struct block *blocks_containing(struct blocks *blocks, uint64_t address);

/* Is told of each block of at least `min_size` that is taken. There is one; {0} is none. */
struct block_watcher {
    uint64_t min_size;
    void (*taken)(void *context, const struct block *block);
    void *context;
};

void blocks_watch(struct blocks *blocks, struct block_watcher watcher);

/* Starts as {0}. The table must not change while it is in use. */
struct block_cursor {
    unsigned shard;
    size_t index;
};

/* In no order. NULL after the last. */
const struct block *blocks_next(const struct blocks *blocks, struct block_cursor *cursor);
