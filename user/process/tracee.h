/* The registers of a thread that ptrace has stopped. The source is the processor's own. */
#pragma once

#include "process/pause.h"

/* False if it is not stopped. */
bool tracee_read(pid_t tid, struct paused_thread *thread);

/* The number of the system call that it is in, or -1. */
long tracee_system_call(pid_t tid);

/*
 * A signal that a thread discards still wakes it if it is ptraced, and then epoll_wait and a few
 * others fail with EINTR. This has the kernel restart such a call, unless a handler runs.
 */
void tracee_restart_call(pid_t tid);
