/* Which of a process's pages are resident, from /proc/PID/pagemap. Reading it touches none. */
#pragma once

#include "collect/pages/tally.h"

#include <sys/types.h>

#define PAGEMAP_WINDOW 512

typedef struct pagemap {
    int fd;         /* -1 if the process cannot be read */
    uint64_t first; /* the page that `entries` start at */
    uint64_t entries[PAGEMAP_WINDOW];
} Pagemap;

/* What has been read is kept, so it is for one look at the process. */
void pagemap_open(struct pagemap *map, pid_t id);
void pagemap_close(struct pagemap *map);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Pagemap, pagemap_close)

/* Of a page that was resident as `kind`. */
enum page_state pagemap_state(struct pagemap *map, uint64_t address, enum page_kind kind);

/* Of the whole pages in `range`, those neither resident nor swapped; else PROFILE_UNKNOWN. */
int64_t pagemap_absent_bytes(struct pagemap *map, struct extent range);
