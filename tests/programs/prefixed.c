/* An allocator built with a prefix, beside the C library's. */
#include "scenario.h"

void *je_malloc(size_t size);
void je_free(void *block);

__attribute__((noinline)) void *je_malloc(size_t size)
{
    static char memory[4 * KIB], *next = memory;
    return keep((next += size) - size);
}

__attribute__((noinline)) void je_free(void *block)
{
    keep(block);
}

FRAME void both(void)
{
    je_free(je_malloc(104));
    keep(je_malloc(1000));
    keep(malloc(2));
}

SCENARIOS(SCENARIO(both))
