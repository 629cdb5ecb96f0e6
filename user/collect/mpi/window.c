#include "collect/mpi/window.h"

struct window window_new(struct span span)
{
    return (struct window){
        .span = span,
        .origin_ns = PROFILE_UNKNOWN,
        .is_partial = span.from_ns > 0 || span.to_ns < INT64_MAX,
    };
}

void window_set_origin(struct window *window, int64_t time_ns)
{
    window->origin_ns = window->since_ns = time_ns;
    window->earlier_ns = 0;
}

bool window_start(struct window *window, int64_t time_ns)
{
    bool is_first = !window->was_started;
    window->earlier_ns = is_first ? 0 : window_elapsed(window, time_ns);
    window->since_ns = time_ns;
    window->stopped = false;
    window->was_started = window->is_partial = true;
    return is_first;
}

void window_stop(struct window *window, int64_t time_ns)
{
    window->earlier_ns = window_elapsed(window, time_ns);
    window->stopped = window->is_partial = true;
}

bool window_is_open(const struct window *window, int64_t time_ns)
{
    int64_t age = window->origin_ns == PROFILE_UNKNOWN ? 0 : MAX(time_ns - window->origin_ns, 0);
    return !window->stopped && age >= window->span.from_ns && age < window->span.to_ns;
}

int64_t window_elapsed(const struct window *window, int64_t time_ns)
{
    if (window->stopped || window->origin_ns == PROFILE_UNKNOWN)
        return window->earlier_ns;
    int64_t from = MAX(window->since_ns - window->origin_ns, window->span.from_ns);
    int64_t to = MIN(time_ns - window->origin_ns, window->span.to_ns);
    return window->earlier_ns + MAX(to - from, 0);
}
