/*
 * Runs a function of another process inside memtrace, by interpreting its instructions over a
 * private copy of that process's memory. The process runs nothing and nothing of it is written.
 * This asks a library for facts through its public interface, whatever its data look like.
 *
 * It knows the integer instructions and the vector moves that compilers use for plain C, and stands
 * in for the allocator, locks and mem* of the C library. Anything else makes a call fail.
 */
#pragma once

#include "binary/object.h"

struct emulator_host {
    void *context;
    bool (*read)(void *context, uint64_t address, void *bytes, size_t size);
    /* The object that has code at `address`, and what the loader added to its addresses. */
    struct object *(*locate)(void *context, uint64_t address, uint64_t *bias);
    /* The address of a function that an object imports, or 0. */
    uint64_t (*resolve)(void *context, const char *name);
    /* Bytes after each pthread mutex that describe its holder. Taking the lock clears them. */
    unsigned holder_bytes;
    int most_instructions; /* of one call; 0 for the default */
};

struct emulator;

/* It keeps what it has decoded, so it must not outlive the process's mappings. */
struct emulator *emulator_new(struct emulator_host host);
void emulator_free(struct emulator *emulator);

/* Drops the copy of memory, with all that calls and emulator_store() have put in it. */
void emulator_forget(struct emulator *emulator);

/* Puts bytes, or zeros for NULL, in new memory of the copy, and returns their address. */
uint64_t emulator_store(struct emulator *emulator, const void *bytes, size_t size);
bool emulator_load(struct emulator *emulator, uint64_t address, void *bytes, size_t size);

#define EMULATOR_ARGUMENTS 6

/* False if it did not return within a bounded number of instructions that are known. */
bool emulator_call(struct emulator *emulator, uint64_t function,
                   const uint64_t arguments[EMULATOR_ARGUMENTS], uint64_t *result);

/* Of the last few 8-byte words that were read from the process, the latest with `value`; or 0. */
uint64_t emulator_source_of(const struct emulator *emulator, uint64_t value);
