/* Which functions of an object the heap collector probes, and what it remembers of them. */
#pragma once

#include "stacks/paths.h"
#include "trace/plan.h"

/* The condition of the probes in syscall(). */
#define WHEN_MMAP_IS_REWRITTEN 1

/* Lists of struct symbol. */
struct heap_functions {
    bool has_allocator;
    GArray *mappers;      /* mmap, munmap and mremap */
    GArray *own_mappings; /* functions whose mappings are not the program's own */
    GArray *operators;    /* operator new, which counts as part of the allocator */
};

/* Adds the object's probes to `plan`. */
struct heap_functions *heap_functions_plan(struct plan *plan);
void heap_functions_free(struct heap_functions *functions);

bool functions_contain(const GArray *functions, uint64_t address);
