/*
 * The user who started the broker. The broker runs under that user's ids, and its file may lend it
 * capabilities that the user lacks. Then it trusts nothing that it is asked.
 */
#pragma once

#include "broker/wire.h"

/* Takes up the capabilities that tracing needs and gives up any other. Call it before all else. */
bool caller_prepare(struct reply *reply);

bool caller_borrows_privilege(void);

/*
 * Whether the caller could ptrace that thread. `memory` is its `mem` file as the caller opened it,
 * which shows what the broker cannot find out itself: Yama goes by who is whose ancestor.
 */
bool caller_may_trace(pid_t pid, pid_t tid, int memory, struct reply *reply);

/* Whether `file` is a regular file that the caller has opened for reading. */
bool caller_has_read(int file);
