/* A process's threads, past and present. */
#pragma once

#include "profile/profile.h"

#include <sys/types.h>

/* Past this many, threads that end are counted and not listed. */
#define THREADS_LISTED 10000

struct threads {
    GHashTable *live; /* by tid */
    GArray *ended;
    unsigned unlisted;
};

void threads_init(struct threads *threads);
void threads_clear(struct threads *threads);

/* `name` is the kernel's, and is cut at 15 bytes. Starting a known thread renames it. */
void threads_start(struct threads *threads, pid_t tid, const char *name);
void threads_end(struct threads *threads, pid_t tid, const char *name);
/* Adds and renames the threads that /proc lists. */
void threads_refresh(struct threads *threads, pid_t pid);

unsigned threads_live_count(const struct threads *threads);
bool threads_has(const struct threads *threads, pid_t tid);
bool threads_is_staying(const struct threads *threads, pid_t tid);
/* Whether all the others have ended or are about to. */
bool threads_is_last(const struct threads *threads, pid_t tid);
/* Notes that a thread is about to end. */
void threads_leave(struct threads *threads, pid_t tid);

/* A thread through which /proc shows the process: the main one unless that has ended. */
pid_t threads_representative(const struct threads *threads, pid_t pid);

void threads_store(const struct threads *threads, struct profile *profile, GArray *stored);
