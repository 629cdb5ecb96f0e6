/* Runs a step over and over in several threads, until each has had its share of CPU time. */
#pragma once

#include "scenario.h"

#include <sched.h>
#include <stdatomic.h>
#include <time.h>

#define MOST_THREADS 64
#define LINE 64
#define EACH_TURN(i) for (int i = 0; i < 20000; i++)

struct team {
    _Alignas(LINE) void (*step)(int member);
    int size;
    long cpu_ms;
    _Alignas(LINE) atomic_int joined;
    atomic_int finished;
    pid_t tids[MOST_THREADS];
};

/* Members take the allowed cores in turn, so that they run at the same time where they can. */
static inline void move_to_core(int member)
{
    cpu_set_t cores;
    CHECK(sched_getaffinity(0, sizeof(cores), &cores) == 0);
    int wanted = member % CPU_COUNT(&cores);
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
        if (CPU_ISSET(cpu, &cores) && wanted-- != 0)
            CPU_CLR(cpu, &cores);
    CHECK(sched_setaffinity(0, sizeof(cores), &cores) == 0);
}

static inline long thread_cpu_ms(void)
{
    struct timespec used;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    return used.tv_sec * 1000 + used.tv_nsec / 1000000;
}

/* In all, from the environment's CPU_MS. */
static inline long cpu_budget_ms(void)
{
    const char *text = getenv("CPU_MS");
    return text ? strtol(text, NULL, 10) : 800;
}

/* None stops before the last has had its time, however busy the machine is. */
static inline void *take_turns(void *argument)
{
    struct team *team = argument;
    int member = atomic_fetch_add(&team->joined, 1);
    void (*step)(int) = team->step;
    team->tids[member] = gettid();
    move_to_core(member);
    for (bool done = false; team->finished < team->size;) {
        step(member);
        if (!done && thread_cpu_ms() >= team->cpu_ms) {
            done = true;
            team->finished++;
        }
    }
    return NULL;
}

/* Prints the members' ids, in order. */
static inline void run_team_for(int size, void (*step)(int member), long cpu_ms)
{
    struct team team = {.step = step, .size = size, .cpu_ms = cpu_ms / size};
    pthread_t threads[MOST_THREADS];
    for (int i = 0; i < size; i++)
        threads[i] = start_thread(take_turns, &team);
    for (int i = 0; i < size; i++)
        pthread_join(threads[i], NULL);
    for (int i = 0; i < size; i++)
        say_number(team.tids[i]);
}

static inline void run_team(int size, void (*step)(int member))
{
    run_team_for(size, step, cpu_budget_ms());
}

static inline unsigned next_random(unsigned *state)
{
    *state = *state * 1664525 + 1013904223;
    return *state >> 16;
}
