/*
 * The bulletin board: who last touched some of the cache lines in use. A line is contended once it
 * has changed hands several times, so that data which is set up by one thread and then left to
 * others is not.
 */
#pragma once

#include "collect/sharing/touch.h"

struct board;

/* Touches further apart than `window_ns` do not conflict. */
struct board *board_new(size_t slots, int64_t window_ns);
/* One that this user's other memtraces on the host have too, if theirs is of the same size. */
struct board *board_open_common(size_t slots, int64_t window_ns, GError **error);
void board_free(struct board *board);

/* Whether the touch's thread was on the line lately, which makes it a busy one. Call it first. */
bool board_is_repeat(const struct board *board, struct line_key line, const struct touch *touch);

/* Says whether the memory was still the same, and not reused, since the partner touched it. */
struct board_check {
    bool (*holds)(const void *context, const struct touch *partner);
    const void *context;
};

enum conflict {
    CONFLICT_NONE,
    CONFLICT_FALSE,
    CONFLICT_TRUE
};

/* Posts a touch. If the line is contended, it may conflict with another thread's, `partner`. */
enum conflict board_post(struct board *board, struct line_key line, const struct touch *touch,
                         struct board_check check, struct touch *partner);
