/* Entries to and returns from MPI routines. The libraries call their own, which does not count. */
#include "mpi_records.h"
#include "returns.bpf.h"
#include "ring.bpf.h"

struct mpi_thread {
    __u64 return_slot; /* of the call under way, or 0 */
    struct mpi_call call;
};

struct {
    __uint(type, BPF_MAP_TYPE_TASK_STORAGE);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __type(key, int);
    __type(value, struct mpi_thread);
} mpi_threads SEC(".maps");

SEC("uprobe.s")
int mpi_enter(struct pt_regs *regs)
{
    struct target target;
    __u32 routine;
    if (!find_probed_target(regs, &target, &routine))
        return 0;
    struct mpi_thread *thread = thread_storage(&target, &mpi_threads);
    if (!thread || is_inside_call(regs, thread->return_slot))
        return 0;
    thread->return_slot = RETURN_SLOT_AT_ENTRY(regs);
    start_record(&thread->call.header, &target, FAMILY_MPI, MPI_ENTERED);
    thread->call.entered = thread->call.header.time;
    thread->call.routine = routine;
    send(&target, &thread->call, sizeof(thread->call));
    return 0;
}

SEC("uretprobe.s")
int mpi_return(struct pt_regs *regs)
{
    struct target target;
    __u32 routine;
    if (!find_probed_target(regs, &target, &routine))
        return 0;
    struct mpi_thread *thread = thread_storage(&target, &mpi_threads);
    if (!thread || thread->return_slot != RETURN_SLOT_AT_RETURN(regs))
        return 0;
    thread->return_slot = 0;
    start_record(&thread->call.header, &target, FAMILY_MPI, MPI_RETURNED);
    send_paced(&target, &thread->call, sizeof(thread->call));
    return 0;
}
