#include "process/restart.h"

#include <errno.h>
#include <stddef.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/user.h>

/* The kernel's own code for "restart if there is no handler, else EINTR". */
#define ERESTARTNOHAND 514L

void restart_interrupted_call(pid_t tid)
{
    struct user_regs_struct registers;
    if (ptrace(PTRACE_GETREGS, tid, NULL, &registers) < 0)
        return;
    long call = (long)registers.orig_rax;
    /* close() has given up the descriptor even when it fails. */
    if (call >= 0 && call != SYS_close && (long)registers.rax == -EINTR)
        ptrace(PTRACE_POKEUSER, tid, offsetof(struct user_regs_struct, rax), -ERESTARTNOHAND);
}
