/* Long-lived targets that the test steers through stdin. */
#include "scenario.h"

#include <stdatomic.h>

FRAME void *leak(void)
{
    return keep(malloc(5001));
}

FRAME void *temporary(void)
{
    return keep(malloc(64));
}

/* For each newline: one leak, the given number of malloc/free pairs, and the count so far. */
FRAME void requests(void)
{
    long pairs = arguments[0] ? strtol(arguments[0], NULL, 10) : 0;
    say("ready\n");
    for (long served = 1; await_test(); served++) {
        leak();
        for (long i = 0; i < pairs; i++)
            free(temporary());
        say_number(served);
    }
}

static atomic_bool stopping;

static void *verify_blocks(void *unused)
{
    for (unsigned char mark = 0; !stopping; mark++) {
        unsigned char *block = memset(temporary(), mark, 64);
        block = realloc(block, 4000);
        CHECK(block[0] == mark && block[63] == mark);
        free(block);
    }
    return unused;
}

/* Two threads are in and out of the allocator all the time, and check what it gives them. */
FRAME void busy(void)
{
    pthread_t first = start_thread(verify_blocks, NULL), second = start_thread(verify_blocks, NULL);
    meet_test();
    stopping = true;
    pthread_join(first, NULL);
    pthread_join(second, NULL);
    if (fork() == 0) {
        free(temporary());
        say("intact\n");
    }
}

SCENARIOS(SCENARIO(requests), SCENARIO(busy))
