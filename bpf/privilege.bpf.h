/* Ends the trace of a process at an exec that takes it out of its user's reach. */
#pragma once

#include "records.h"
#include "target.bpf.h"

#define SIGKILL 9

/* The broker has privilege that its caller lacks. */
const volatile bool broker_lends = false;
const volatile __u32 caller_uid = 0;

/* Processes that have probes which such a caller chose: see user/broker/server/guard.h. */
struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, 2 * SLOT_COUNT);
    __type(key, __u32);
    __type(value, bool);
} probed SEC(".maps");

/* A setuid program that an ordinary user holds with ptrace gets no more than that user has. */
static __always_inline bool has_privilege(const struct cred *cred)
{
    __u64 permitted = 0;
    bpf_core_read(&permitted, sizeof(permitted), &cred->cap_permitted);
    __u32 uid = BPF_CORE_READ(cred, uid.val);
    return uid != BPF_CORE_READ(cred, euid.val) ||
           BPF_CORE_READ(cred, gid.val) != BPF_CORE_READ(cred, egid.val) || (permitted && uid);
}

/* Runs before the new program's first instruction. Returns the flags for the exec's record. */
static __always_inline __u16 end_trace_if_out_of_reach(struct task_struct *task,
                                                       struct linux_binprm *program)
{
    bool secure = BPF_CORE_READ_BITFIELD_PROBED(program, secureexec);
    bool unreadable = program->interp_flags & BINPRM_FLAGS_ENFORCE_NONDUMP;
    if (!secure && !unreadable)
        return 0;
    const struct cred *cred = BPF_CORE_READ(task, cred);
    bool gained = secure && has_privilege(cred);
    if (!gained && !broker_lends)
        return 0;
    __u32 pid = process_id(task);
    bpf_map_delete_elem(&targets, &pid);
    if (!gained)
        return EXEC_OUT_OF_REACH;
    if (!bpf_map_lookup_elem(&probed, &pid) || BPF_CORE_READ(cred, uid.val) != caller_uid)
        return EXEC_OUT_OF_REACH | EXEC_GAINED;
    bpf_send_signal(SIGKILL);
    return EXEC_OUT_OF_REACH | EXEC_GAINED | EXEC_KILLED;
}

/* For a process that ends, traced or not: its pid must pass on with no entry. */
static __always_inline void forget_pid(void *map, __u32 pid)
{
    /* A look-up takes no lock. */
    if (bpf_map_lookup_elem(map, &pid))
        bpf_map_delete_elem(map, &pid);
}
