/* What the MPI test programs share. */
#pragma once

#include "scenario.h"

#include <mpi.h>

#define WORLD MPI_COMM_WORLD

static int rank, size;
static char out[1 << 20], in[1 << 20];

static inline void start_at(int level)
{
    int provided;
    MPI_Init_thread(NULL, NULL, level, &provided);
    CHECK(provided >= level && out[0] == in[0]);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &size);
}

static inline void start(void)
{
    start_at(MPI_THREAD_SINGLE);
}

/* With MEET_LATER set, a test can attach here: each rank says its pid and waits for that file. */
static inline void meet_later(void)
{
    const char *path = getenv("MEET_LATER");
    if (!path)
        return;
    say_number(getpid());
    while (access(path, F_OK) != 0)
        usleep(10000);
}

static inline long clock_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}
