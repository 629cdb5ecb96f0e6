/*
 * Call paths that mean the same in every process: each frame is an object and an address in it.
 * Each exists once, so paths and frames compare by pointer. They never change and live as long as
 * the table, so any thread may read them.
 */
#pragma once

#include "binary/object.h"

struct frame {
    struct object *object; /* NULL for code in no file: `address` is then absolute */
    uint64_t address;
};

struct path {
    uint32_t depth;
    uint32_t truncated;
    const struct frame *frames[]; /* innermost first */
};

struct paths;

struct paths *paths_new(void);
void paths_free(struct paths *paths);

const struct frame *paths_frame(struct paths *paths, struct object *object, uint64_t address);
const struct path *paths_path(struct paths *paths, const struct frame *const *frames,
                              uint32_t depth, bool truncated);

/* A hash of 64-bit words, for tables of stacks. */
static inline unsigned hash_words(const void *words, size_t count)
{
    uint64_t hash = 0;
    for (size_t i = 0; i < count; i++) {
        uint64_t word;
        memcpy(&word, (const char *)words + i * sizeof(word), sizeof(word));
        hash = (hash << 7 | hash >> 57) + word * 0x9e3779b97f4a7c15;
    }
    return (unsigned)(hash ^ hash >> 32 ^ count);
}
