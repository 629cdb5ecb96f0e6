/* Calls that return probes are waiting for, as the kernel keeps them for the current thread. */
#pragma once

#include "x86.bpf.h"

/* 0 in a process that has met no return probe. */
static __always_inline __u64 trampoline_address(void)
{
    struct task_struct *task = bpf_get_current_task_btf();
    return BPF_CORE_READ(task, mm, uprobes_state.xol_area, vaddr);
}

static __always_inline struct return_instance *innermost_return(void)
{
    struct task_struct *task = bpf_get_current_task_btf();
    return BPF_CORE_READ(task, utask, return_instances);
}

/*
 * The next two are global, so that the verifier goes through each once, and not once for each way
 * of reaching each call. memtrace waits for it at every start.
 */

/* The return address that was at `slot`, or 0. */
__weak __noinline __u64 real_return_address(__u64 slot)
{
    struct return_instance *call = innermost_return();
#pragma nounroll
    for (int i = 0; i < PENDING_RETURNS_MAX && call; i++) {
        if (BPF_CORE_READ(call, stack) == slot)
            return BPF_CORE_READ(call, orig_ret_vaddr);
        call = BPF_CORE_READ(call, next);
    }
    return 0;
}

__weak __noinline int list_pending_returns(struct pending_returns *pending)
{
    if (!pending)
        return 0;
    struct return_instance *call = innermost_return();
    pending->trampoline = trampoline_address();
#pragma nounroll
    for (int i = 0; i < PENDING_RETURNS_MAX; i++) {
        pending->returns[i].slot = 0;
        if (!call)
            break;
        pending->returns[i].slot = BPF_CORE_READ(call, stack);
        pending->returns[i].address = BPF_CORE_READ(call, orig_ret_vaddr);
        call = BPF_CORE_READ(call, next);
    }
    return 0;
}

/*
 * Whether the probed call whose return address is at `slot` (0 for none) is under way around the
 * current one. A longjmp or an exception may have left it, and then it never returns. Sleepable.
 */
static __always_inline bool is_inside_call(const struct pt_regs *regs, __u64 slot)
{
    __u64 word;
    return regs->sp <= slot && !bpf_copy_from_user(&word, sizeof(word), (void *)slot) &&
           word == trampoline_address();
}
