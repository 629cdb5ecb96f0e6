/* Two threads on two cores add to counters at a chosen distance, and print their ids. */
#include "scenario.h"

#include <sched.h>
#include <stdatomic.h>
#include <time.h>

static _Alignas(128) atomic_long counters[64];

struct adder {
    int core; /* among those allowed */
    atomic_long *counter;
};

static void move_to_core(int core)
{
    cpu_set_t cores;
    CHECK(sched_getaffinity(0, sizeof(cores), &cores) == 0);
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
        if (CPU_ISSET(cpu, &cores) && core-- != 0)
            CPU_CLR(cpu, &cores);
    CHECK(sched_setaffinity(0, sizeof(cores), &cores) == 0);
}

static void *add_for_a_second(void *argument)
{
    const struct adder *adder = argument;
    move_to_core(adder->core);
    say_number(gettid());
    struct timespec used = {0};
    while (used.tv_sec < 1) {
        for (int i = 0; i < 100000; i++)
            atomic_fetch_add(adder->counter, 1);
        clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    }
    return NULL;
}

static void add_at_distance(size_t distance)
{
    struct adder adders[] = {{0, counters}, {1, counters + distance}};
    pthread_t first = start_thread(add_for_a_second, &adders[0]);
    run_in_thread(add_for_a_second, &adders[1]);
    pthread_join(first, NULL);
}

FRAME void same_counter(void)
{
    add_at_distance(0);
}

FRAME void same_line(void)
{
    add_at_distance(1);
}

FRAME void separate_lines(void)
{
    add_at_distance(32);
}

SCENARIOS(SCENARIO(same_counter), SCENARIO(same_line), SCENARIO(separate_lines))
