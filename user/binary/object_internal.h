/* What the other files of this folder may ask of an object. */
#pragma once

#include <gelf.h>

#include "binary/object.h"

char *const *object_debug_dirs(const struct object *object);
Elf *object_elf(const struct object *object);
/* Its PT_LOAD headers, as Elf64_Phdr. */
const GArray *object_segments(const struct object *object);

/* Reads up to `size` bytes, as far as the segment goes, and returns how many. */
size_t object_read(const struct object *object, uint64_t address, void *buffer, size_t size);

bool object_symbol_covering(struct object *object, uint64_t address, struct symbol *symbol);
/* Whether any symbol starts in [first, last]. */
bool object_any_symbol_between(struct object *object, uint64_t first, uint64_t last);

/* State that a module keeps for each object: made on first use, freed with the object. */
struct object_cache {
    void *(*create)(struct object *object);
    void (*destroy)(void *state);
};

void *object_cached(struct object *object, const struct object_cache *cache);
