/*
 * Walks the current thread's user stack by the rules that memtrace has put in `rules`. At an
 * address that has none yet, it hands the rest of the stack to memtrace, which finishes the walk
 * and adds the rules. Sleepable, so that pages that are swapped out or being migrated can be read,
 * unless the file that includes this defines WALK_CANNOT_SLEEP.
 */
#pragma once

#include "returns.bpf.h"
#include "ring.bpf.h"
#include "unwind_step.h"

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(map_flags, BPF_F_MMAPABLE);
    __uint(max_entries, 1); /* the broker sets the real size */
    __type(key, __u32);
    __type(value, struct rule_bucket);
} rules __weak SEC(".maps");

extern const volatile __u32 rule_bucket_count;

#ifdef WALK_CANNOT_SLEEP
#define WALK_MAY_WAIT false
#define copy_user_memory bpf_probe_read_user
#else
#define WALK_MAY_WAIT true
#define copy_user_memory bpf_copy_from_user
#endif

/* A copy costs about the same for a word as for this, and an aligned window crosses no page. */
#define WINDOW_BYTES 1024

struct unwind_memory {
    __u64 start;
    __u64 words[WINDOW_BYTES / 8];
};

/* Scratch space. It belongs in task storage, since a uprobe's program can be preempted. */
struct walker {
    struct unwind_state state;
    __u64 salt;
    struct unwind_memory window;
};

static __always_inline bool unwind_read(struct unwind_memory *memory, __u64 address, __u64 *word)
{
    __u64 start = address & ~(WINDOW_BYTES - 1ULL);
    if (address % 8)
        return false;
    if (start != memory->start) {
        if (copy_user_memory(memory->words, WINDOW_BYTES, (void *)start))
            return false;
        memory->start = start;
    }
    *word = memory->words[address % WINDOW_BYTES / 8];
    return true;
}

/* A rule as one word, or 0 if there is none. memtrace sets a bit in `unused` to make it so. */
static __always_inline __u64 find_rule(__u64 key)
{
    __u32 index = rule_bucket_index(key, rule_bucket_count);
    const volatile struct rule_bucket *bucket = bpf_map_lookup_elem(&rules, &index);
    for (int way = 0; bucket && way < RULE_WAYS; way++) {
        __u64 rule = bucket->ways[way].rule;
        if ((bucket->ways[way].check ^ rule) == key)
            return rule;
    }
    return 0;
}

struct walk {
    struct walker *walker;
    struct stack *stack;
};

static long walk_frame(__u32 index, struct walk *walk)
{
    struct unwind_state *state = &walk->walker->state;
    struct stack *stack = walk->stack;
    union {
        __u64 word;
        struct unwind_rule rule;
    } found = {find_rule(unwind_address(state) ^ walk->walker->salt)};

    if (!found.word) {
        /* The trampoline never has a rule, so it need not be looked for until now. */
        __u64 real = state->pc == trampoline_address() ? real_return_address(state->sp - 8) : 0;
        if (real) {
            state->pc = real;
            state->interrupted = 0;
            return 0;
        }
        stack->end = STACK_CONTINUED;
        return 1;
    }
    __u64 depth = stack->depth;
    if (depth >= STACK_MAX_FRAMES)
        return 1;
    stack->frames[depth] = unwind_address(state);
    stack->depth = depth + 1;
    if (found.rule.kind != UNWIND_OUTERMOST) {
        if (!unwind_step(&walk->walker->window, found.rule, state))
            return 1;
        if (state->pc)
            return 0;
    }
    stack->end = STACK_WHOLE;
    return 1;
}

#define SMALL_COPY 2048
#define MEDIUM_COPY 8192
#define LARGE_COPY 32768

/* From `sp` to the top of its stack. More than LARGE_COPY if the callers may be anywhere else. */
static __always_inline __u64 stack_bytes_above(__u64 sp)
{
    struct task_struct *task = bpf_get_current_task_btf();
    if (sp - task->sas_ss_sp < task->sas_ss_size)
        return -1ULL;
    /* Thread libraries put a thread's control block just above its stack. */
    __u64 in_thread = thread_pointer(task) - sp;
    __u64 in_main = BPF_CORE_READ(task, mm, start_stack) - sp;
    return in_thread < in_main ? in_thread : in_main;
}

static __always_inline void start_rest(struct stack_rest_record *rest, const struct target *target,
                                       const struct walker *walker)
{
    start_record(&rest->header, target, FAMILY_ENGINE, RECORD_STACK_REST);
    rest->state = walker->state;
    list_pending_returns(&rest->pending);
    rest->copied = 0;
}

/* The size of a reservation must be a constant. */
static __always_inline bool send_copy(const struct target *target, const struct walker *walker,
                                      __u64 size, const __u64 room)
{
    struct stack_rest_record *rest = bpf_ringbuf_reserve(&ring, sizeof(*rest) + room, 0);
    if (!rest)
        return false;
    start_rest(rest, target, walker);
    barrier_var(size); /* Linux 6.1 forgets the bounds of a value that was spilled before a check */
    if (size <= room && !copy_user_memory(rest->bytes, size, (void *)walker->state.sp))
        rest->copied = size;
    bool copied = rest->copied;
    if (copied)
        bpf_ringbuf_submit(rest, wake_once(target));
    else
        bpf_ringbuf_discard(rest, BPF_RB_NO_WAKEUP);
    return copied;
}

/* For a stack whose top is unknown, or that has holes: a page that is absent reads as zeros. */
static __always_inline bool send_copy_by_pages(const struct target *target,
                                               const struct walker *walker)
{
    struct stack_rest_record *rest = bpf_ringbuf_reserve(&ring, sizeof(*rest) + LARGE_COPY, 0);
    if (!rest)
        return false;
    start_rest(rest, target, walker);
    __u64 sp = walker->state.sp, size = PAGE_BYTES - sp % PAGE_BYTES;
    copy_user_memory(rest->bytes, size, (void *)sp);
    rest->copied = size;
    for (int page = 1; page < LARGE_COPY / PAGE_BYTES; page++, size += PAGE_BYTES)
        if (!copy_user_memory(rest->bytes + size, PAGE_BYTES, (void *)sp + size))
            rest->copied = size + PAGE_BYTES;
    bpf_ringbuf_submit(rest, wake_once(target));
    return true;
}

static __noinline bool send_rest(const struct target *target, struct walker *walker)
{
    if (bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA) > RING_FULL_LEVEL)
        return false;
    __u64 size = stack_bytes_above(walker->state.sp);
    barrier_var(size); /* so that the register whose bounds are checked is the one passed on */
    if (size <= SMALL_COPY    ? send_copy(target, walker, size, SMALL_COPY)
        : size <= MEDIUM_COPY ? send_copy(target, walker, size, MEDIUM_COPY)
                              : size <= LARGE_COPY && send_copy(target, walker, size, LARGE_COPY))
        return true;
    if (!WALK_MAY_WAIT)
        return send_copy_by_pages(target, walker);
    if (size <= LARGE_COPY)
        return false;

    /* The window is free now, and the BPF stack is too small for this record. */
    struct stack_rest_record *rest = (void *)walker->window.words;
    start_rest(rest, target, walker);
    return !target->shared->stalled && send_and_wait(target, &rest->header, sizeof(*rest));
}

/* It may give more than `most` frames, where memtrace finishes the walk. */
static __always_inline void walk_frames(const struct target *target, struct walker *walker,
                                        struct unwind_state start, struct stack *stack, __u32 most)
{
    walker->state = start;
    walker->salt = target->slot->rules_salt;
    walker->window.start = -1ULL;
    stack->depth = 0;
    stack->end = STACK_TRUNCATED;
    struct walk walk = {walker, stack};
    bpf_loop(most, walk_frame, &walk, 0);
    if (stack->end == STACK_CONTINUED && !send_rest(target, walker))
        stack->end = STACK_TRUNCATED;
}

static __always_inline void walk_stack(const struct target *target, struct walker *walker,
                                       struct unwind_state start, struct stack *stack)
{
    walk_frames(target, walker, start, stack, STACK_MAX_FRAMES + PENDING_RETURNS_MAX);
}

static __always_inline void skip_stack(struct stack *stack)
{
    stack->depth = 0;
    stack->end = STACK_TRUNCATED;
}

/* Of a record whose last member is `stack`. */
static __always_inline __u64 size_with_stack(__u64 whole_size, const struct stack *stack)
{
    __u64 depth = stack->depth;
    if (depth > STACK_MAX_FRAMES)
        depth = STACK_MAX_FRAMES;
    barrier_var(depth); /* so that the verifier sees the bound */
    return whole_size - sizeof(stack->frames) + depth * sizeof(stack->frames[0]);
}
