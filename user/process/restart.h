/* Hides ptrace from system calls that fail with EINTR. The source is the processor's own. */
#pragma once

#include <sys/types.h>

/*
 * A signal that a thread discards still wakes it if it is ptraced, and then epoll_wait and a few
 * others fail. This has the kernel restart such a call of a stopped thread, unless a handler runs.
 */
void restart_interrupted_call(pid_t tid);
