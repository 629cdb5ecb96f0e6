/* One allocation, made once, below each kind of frame that is hard to unwind. */
#include "scenario.h"

#include <alloca.h>
#include <signal.h>

#define INLINE static inline __attribute__((always_inline))

static volatile size_t run_time_size = 5000;

FRAME void *allocate(size_t size)
{
    return keep(malloc(size)); /* line: allocate */
}

FRAME void *recurse(int depth, size_t size) /* NOLINT(misc-no-recursion) */
{
    return keep(depth > 1 ? recurse(depth - 1, size) : allocate(size));
}

FRAME void *with_megabytes_of_locals(void)
{
    char locals[3 * MIB];
    keep(locals);
    return keep(allocate(2002));
}

FRAME void *with_alloca(void)
{
    keep(alloca(run_time_size));
    return keep(allocate(2003));
}

/* With both, gcc reaches the caller's frame through a DWARF expression. */
FRAME void *with_realigned_stack(void)
{
    _Alignas(256) char aligned[256];
    keep(aligned);
    keep(alloca(run_time_size));
    return keep(allocate(2004));
}

INLINE void *inner_inline(void)
{
    void *block = allocate(2005); /* line: inner_inline */
    return keep(block);
}

INLINE void *outer_inline(void)
{
    void *block = inner_inline(); /* line: outer_inline */
    return keep(block);
}

FRAME void *with_inlined_calls(void)
{
    void *block = outer_inline(); /* line: with_inlined_calls */
    return keep(block);
}

FRAME void on_signal(int number)
{
    keep(allocate(number == SIGUSR1 ? 2006 : 2007));
}

FRAME void interrupted(int number, int flags)
{
    struct sigaction action = {.sa_handler = on_signal, .sa_flags = flags};
    CHECK(sigaction(number, &action, NULL) == 0);
    CHECK(raise(number) == 0);
}

FRAME int compare(const void *left, const void *right)
{
    keep(allocate(2008));
    return *(const char *)left - *(const char *)right;
}

FRAME void through_qsort(void)
{
    char letters[] = {'b', 'a'};
    qsort(letters, 2, 1, compare);
    keep(letters);
}

FRAME void *in_thread(void *unused)
{
    (void)unused;
    return keep(allocate(2009));
}

FRAME void hard_frames(void)
{
    static char signal_stack[64 * KIB];
    stack_t alternate = {.ss_sp = signal_stack, .ss_size = sizeof(signal_stack)};
    CHECK(sigaltstack(&alternate, NULL) == 0);

    recurse(150, 2001);
    with_megabytes_of_locals();
    with_alloca();
    with_realigned_stack();
    with_inlined_calls();
    interrupted(SIGUSR1, 0);
    interrupted(SIGUSR2, SA_ONSTACK);
    through_qsort();
    run_in_thread(in_thread, NULL);
    keep(NULL);
}

/* The pauses let the tracer learn the frames, so that later rounds are walked in the kernel. */
FRAME void repeated(void)
{
    for (volatile int round = 0; round < 5; round++) {
        hard_frames();
        usleep(50000);
    }
}

FRAME void bottomless(void)
{
    keep(recurse(5000, 2010));
}

SCENARIOS(SCENARIO(hard_frames), SCENARIO(repeated), SCENARIO(bottomless))
