/* When calls count: within a span of time, and between the program's own starts and stops. */
#pragma once

#include "collect/mpi/options.h"

struct window {
    struct span span;
    int64_t origin_ns; /* PROFILE_UNKNOWN before MPI_Init */
    bool stopped;
    bool was_started;
    bool is_partial;
    int64_t since_ns;   /* the last start */
    int64_t earlier_ns; /* open before that */
};

struct window window_new(struct span span);
void window_set_origin(struct window *window, int64_t time_ns);

/* True for the first start, which discards all that came before. */
bool window_start(struct window *window, int64_t time_ns);
void window_stop(struct window *window, int64_t time_ns);

bool window_is_open(const struct window *window, int64_t time_ns);
/* How long it has been open. */
int64_t window_elapsed(const struct window *window, int64_t time_ns);
