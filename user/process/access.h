/* What the kernel lets this user do to a process, and what an exec will change about that. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/*
 * Opens the memory of one of its live threads, which takes the right to ptrace it. Returns -1 with
 * ESRCH if it has ended, and otherwise with the reason and what to do about it.
 */
int access_open_memory(pid_t pid, pid_t *tid, GError **error);

/* kernel.yama.ptrace_scope, which is 0 on a kernel without Yama. */
int access_yama_scope(void);

/*
 * The file that a thread is about to exec, if that would give it privilege; else NULL. `path` is an
 * address in its memory, or 0 for the file that is open as `folder`. For g_free().
 */
char *access_privileged_program(pid_t tid, int folder, uint64_t path);
