/* Finds the call whose frame holds an address in a thread's stack, which leads to its variable. */
#pragma once

#include "binary/variables.h"
#include "process/process.h"

struct frames;

struct frames *frames_new(struct process *process);
void frames_free(struct frames *frames);

/* For every sample: a running thread's stack can be walked only from these. */
void frames_note(struct frames *frames, pid_t tid, const struct registers *registers);

/* Its object is NULL until two walks, some time apart, have found the same call there. */
struct live_frame frames_holding(struct frames *frames, pid_t tid, uint64_t address);
