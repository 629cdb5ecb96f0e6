/*
 * The allocator's calls. A release is sent at a call's entry and an allocation at its return, so
 * the ring never shows an address allocated twice. Only a thread's outermost call counts.
 */
#include "heap_records.h"
#include "walk.bpf.h"

struct heap_thread {
    /* The allocating call under way. */
    __u64 return_slot; /* 0 if there is none */
    __u64 size;
    __u64 resized;
    __u64 result_address; /* posix_memalign's, else 0 */
    __u64 peak_pages;

    __u64 syscall_number; /* of the last call of syscall() */
    struct walker walker;
    union {
        struct heap_allocation allocation;
        struct heap_mapping mapping;
    };
};

struct {
    __uint(type, BPF_MAP_TYPE_TASK_STORAGE);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __type(key, int);
    __type(value, struct heap_thread);
} heap_threads SEC(".maps");

static __always_inline struct heap_thread *find_thread(struct pt_regs *regs, struct target *target,
                                                       __u32 *cookie)
{
    return find_probed_target(regs, target, cookie) ? thread_storage(target, &heap_threads) : NULL;
}

static __always_inline void send_release(const struct target *target, __u8 type, __u64 address)
{
    struct heap_release record = {.address = address};
    start_record(&record.header, target, FAMILY_HEAP, type);
    send_paced(target, &record, sizeof(record));
}

/* A product that wrapped round to 0 would make a failed reallocarray look like a free. */
static __always_inline __u64 product(__u64 count, __u64 size)
{
    __u64 limit = -1ULL;
    barrier_var(limit); /* or clang makes this a 128-bit multiplication, which BPF lacks */
    return size && count > limit / size ? limit : count * size;
}

SEC("uprobe.s")
int heap_enter(struct pt_regs *regs)
{
    struct target target;
    __u32 call;
    struct heap_thread *thread = find_thread(regs, &target, &call);
    if (!thread || is_inside_call(regs, thread->return_slot))
        return 0;
    __u64 first = ARGUMENT_1(regs), second = ARGUMENT_2(regs), third = ARGUMENT_3(regs);
    thread->return_slot = RETURN_SLOT_AT_ENTRY(regs);
    thread->peak_pages = target.slot->peak_pages;
    thread->result_address = call == CALL_POSIX_MEMALIGN ? first : 0;
    thread->resized = call == CALL_REALLOC || call == CALL_REALLOCARRAY ? first : 0;
    switch (call) {
    case CALL_MALLOC:
        thread->size = first;
        break;
    case CALL_CALLOC:
        thread->size = product(first, second);
        break;
    case CALL_POSIX_MEMALIGN:
        thread->size = third;
        break;
    case CALL_REALLOCARRAY:
        thread->size = product(second, third);
        break;
    default:
        thread->size = second;
    }
    if (thread->resized)
        send_release(&target, HEAP_RESIZING, thread->resized);
    return 0;
}

static __always_inline __u64 returned_block(struct pt_regs *regs, const struct heap_thread *thread)
{
    if (!thread->result_address)
        return RESULT(regs);
    __u64 block = 0;
    if ((int)RESULT(regs) == 0)
        bpf_copy_from_user(&block, sizeof(block), (void *)thread->result_address);
    return block;
}

/* The registers are the caller's again here, so this is where the stack is walked. */
SEC("uretprobe.s")
int heap_return(struct pt_regs *regs)
{
    struct target target;
    __u32 call;
    struct heap_thread *thread = find_thread(regs, &target, &call);
    if (!thread || thread->return_slot != RETURN_SLOT_AT_RETURN(regs))
        return 0;
    thread->return_slot = 0;

    struct heap_allocation *record = &thread->allocation;
    record->address = returned_block(regs, thread);
    record->size = thread->size;
    record->resized = thread->resized;
    if (record->address)
        walk_stack(&target, &thread->walker, unwind_start(regs, false), &record->stack);
    else
        skip_stack(&record->stack);
    start_record(&record->header, &target, FAMILY_HEAP, HEAP_ALLOCATION);
    if (target.slot->peak_pages != thread->peak_pages)
        record->header.flags = ALLOCATION_RAISED_RESIDENT;
    send_paced(&target, record, size_with_stack(sizeof(*record), &record->stack));
    return 0;
}

SEC("uprobe.s")
int heap_free(struct pt_regs *regs)
{
    if (!ARGUMENT_1(regs))
        return 0;
    struct target target;
    __u32 call;
    struct heap_thread *thread = find_thread(regs, &target, &call);
    if (thread && !is_inside_call(regs, thread->return_slot))
        send_release(&target, HEAP_FREE, ARGUMENT_1(regs));
    return 0;
}

SEC("uprobe.s")
int heap_syscall(struct pt_regs *regs)
{
    struct target target;
    __u32 cookie;
    struct heap_thread *thread = find_thread(regs, &target, &cookie);
    if (thread)
        thread->syscall_number = ARGUMENT_1(regs);
    return 0;
}

/* HEAP_ANY_SYSCALL again if it was none of the three. */
static __always_inline __u32 take_syscall(struct heap_thread *thread)
{
    __u64 number = thread->syscall_number;
    thread->syscall_number = -1ULL;
    return number == SYSCALL_MMAP     ? HEAP_MMAP
           : number == SYSCALL_MUNMAP ? HEAP_MUNMAP
           : number == SYSCALL_MREMAP ? HEAP_MREMAP
                                      : HEAP_ANY_SYSCALL;
}

#define MAX_ERRNO 4095
#define MAP_ANONYMOUS 0x20

/* Stands just after the system call, and not at the function's start: collect/heap/functions.c. */
SEC("uprobe.s")
int heap_mapped(struct pt_regs *regs)
{
    struct target target;
    __u32 type;
    struct heap_thread *thread = find_thread(regs, &target, &type);
    if (!thread)
        return 0;
    if (type == HEAP_ANY_SYSCALL)
        type = take_syscall(thread);
    if (type == HEAP_ANY_SYSCALL || RESULT(regs) >= (__u64)-MAX_ERRNO)
        return 0;

    struct heap_mapping *record = &thread->mapping;
    record->result = RESULT(regs);
    syscall_arguments(regs, record->arguments);
    start_record(&record->header, &target, FAMILY_HEAP, type);
    skip_stack(&record->stack);
    if (is_inside_call(regs, thread->return_slot))
        record->header.flags = MAPPING_BY_ALLOCATOR;
    else if (type == HEAP_MREMAP || (type == HEAP_MMAP && record->arguments[3] & MAP_ANONYMOUS))
        walk_stack(&target, &thread->walker, unwind_start(regs, true), &record->stack);
    send_paced(&target, record, size_with_stack(sizeof(*record), &record->stack));
    return 0;
}
