/*
 * What the test programs share. A program is a set of scenarios, and its first argument picks one.
 * Nothing here allocates, so a scenario's calls are all that a profile of it holds.
 */
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define KIB ((size_t)1024)
#define MIB (1024 * KIB)
#define PAGE (4 * KIB)

/* A function that stays a frame of its own, under its own name. */
#if __has_attribute(noipa)
#define FRAME static __attribute__((noipa))
#else
#define FRAME static __attribute__((noinline))
#endif

/* A function that stands for one call path. */
#define ALLOCATION_SITE(name, call)                                                                \
    FRAME void *name(void)                                                                         \
    {                                                                                              \
        return keep(call);                                                                         \
    }

#define CHECK(condition) check(condition, #condition)

static inline void check(bool holds, const char *condition)
{
    if (holds)
        return;
    fprintf(stderr, "failed: %s (%m)\n", condition);
    _exit(99);
}

/* Makes a value count as used, and keeps the call that gave it from becoming a jump. */
static inline __attribute__((always_inline)) void *keep(void *value)
{
    __asm__ volatile("" : "+r"(value) : : "memory");
    return value;
}

static inline void say(const char *line)
{
    CHECK(write(STDOUT_FILENO, line, strlen(line)) > 0);
}

static inline void say_number(long number)
{
    char line[32];
    snprintf(line, sizeof(line), "%ld\n", number);
    say(line);
}

/* Returns at the test's next newline, or false once it has closed the pipe. */
static inline bool await_test(void)
{
    char byte;
    return read(STDIN_FILENO, &byte, 1) == 1;
}

static inline void meet_test(void)
{
    say("ready\n");
    await_test();
}

static inline pthread_t start_thread(void *(*function)(void *), void *argument)
{
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, function, argument) == 0);
    return thread;
}

static inline void run_in_thread(void *(*function)(void *), void *argument)
{
    pthread_join(start_thread(function, argument), NULL);
}

struct scenario {
    const char *name;
    void (*run)(void);
};

/* The arguments after the scenario's name. */
static char **arguments;

/* With MEET_TEST in its environment, the program first gives the test time to attach. */
static inline int run_scenario(const struct scenario *scenario, int argc, char **argv)
{
    CHECK(argc > 1);
    while (scenario->name && strcmp(scenario->name, argv[1]) != 0)
        scenario++;
    CHECK(scenario->name != NULL);
    arguments = argv + 2;
    if (getenv("MEET_TEST"))
        meet_test();
    scenario->run();
    return 0;
}

/* clang-format off */
#define SCENARIO(function) {#function, function}
/* clang-format on */

#define SCENARIOS(...)                                                                             \
    int main(int argc, char **argv)                                                                \
    {                                                                                              \
        static const struct scenario scenarios[] = {__VA_ARGS__, {0}};                             \
        int status = run_scenario(scenarios, argc, argv);                                          \
        keep(NULL);                                                                                \
        return status;                                                                             \
    }
