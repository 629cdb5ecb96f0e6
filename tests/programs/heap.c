/* Calls of the malloc family with known answers. */
#include "scenario.h"

#include <malloc.h>
#include <stdint.h>

static volatile size_t too_much = SIZE_MAX / 2;
static volatile size_t root_of_overflow = (size_t)1 << 32;
static volatile size_t nothing;

ALLOCATION_SITE(by_malloc, malloc(1001))
ALLOCATION_SITE(by_calloc, calloc(3, 334))
ALLOCATION_SITE(by_realloc, realloc(NULL, 1003))
ALLOCATION_SITE(by_reallocarray, reallocarray(NULL, 4, 251))
ALLOCATION_SITE(by_aligned_alloc, aligned_alloc(64, 1024))
ALLOCATION_SITE(by_memalign, memalign(128, 1006))
ALLOCATION_SITE(by_valloc, valloc(1007))
ALLOCATION_SITE(by_pvalloc, pvalloc(1008))

FRAME void *by_posix_memalign(void)
{
    void *block;
    CHECK(posix_memalign(&block, 256, 1005) == 0);
    return block;
}

FRAME void each_function(void)
{
    void *(*const sites[])(void) = {by_malloc,       by_calloc,        by_realloc,
                                    by_reallocarray, by_aligned_alloc, by_posix_memalign,
                                    by_memalign,     by_valloc,        by_pvalloc};
    for (size_t i = 0; i < sizeof(sites) / sizeof(*sites); i++) {
        free(sites[i]());
        sites[i]();
    }
    keep(NULL);
}

FRAME void failures(void)
{
    void *block = by_malloc();
    CHECK(!malloc(too_much));
    CHECK(!calloc(too_much, 4));
    CHECK(!realloc(keep(block), too_much));
    /* The product wraps round to 0, which as a size would free the block. */
    CHECK(!reallocarray(keep(block), root_of_overflow, root_of_overflow));
    void *stale = &block;
    CHECK(posix_memalign(&stale, 3, 64) != 0);
    free(keep(NULL));
}

ALLOCATION_SITE(empty_block, malloc(nothing))

FRAME void zero_sizes(void)
{
    free(empty_block());
    CHECK(empty_block() != NULL);
    CHECK(!realloc(by_malloc(), nothing));
}

FRAME void *grow(void *block)
{
    return keep(realloc(block, MIB));
}

FRAME void *shrink(void *block)
{
    return keep(reallocarray(block, 5, 10));
}

FRAME void resizes(void)
{
    keep(shrink(grow(by_malloc())));
}

#define HANDED_OVER 100

static void *free_all_but_one(void *argument)
{
    void **blocks = argument;
    for (int i = 1; i < HANDED_OVER; i++)
        free(blocks[i]);
    return NULL;
}

FRAME void other_thread_frees(void)
{
    void *blocks[HANDED_OVER];
    for (int i = 0; i < HANDED_OVER; i++)
        blocks[i] = by_malloc();
    run_in_thread(free_all_but_one, blocks);
}

ALLOCATION_SITE(before_peak, malloc(50000))
ALLOCATION_SITE(across_peak, malloc(20000))
ALLOCATION_SITE(at_peak, malloc(40000))
ALLOCATION_SITE(after_peak, malloc(39999))

FRAME void peak(void)
{
    free(before_peak());
    across_peak();
    free(at_peak());
    keep(after_peak());
}

FRAME void sizes_up_to_64(void)
{
    for (size_t size = nothing; size <= 64; size++)
        free(keep(malloc(size)));
}

/* Lasts over a second, with one brief spike in the middle. */
FRAME void spike(void)
{
    for (int i = 0; i < 10000; i++) {
        void *block = i == 5000 ? at_peak() : by_malloc();
        free(block);
        usleep(100);
    }
    keep(by_calloc());
}

FRAME void frees_older_blocks(void)
{
    void *freed = by_malloc(), *resized = by_malloc();
    meet_test();
    by_calloc();
    free(freed);
    keep(grow(resized));
}

SCENARIOS(SCENARIO(each_function), SCENARIO(failures), SCENARIO(zero_sizes), SCENARIO(resizes),
          SCENARIO(other_thread_frees), SCENARIO(peak), SCENARIO(sizes_up_to_64), SCENARIO(spike),
          SCENARIO(frees_older_blocks))
