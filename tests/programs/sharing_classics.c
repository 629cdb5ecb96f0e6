/* The textbook cases of false sharing. With -DPADDED, each has the fix that memtrace proposes. */
#include "sharing_threads.h"

#ifdef PADDED
#define OWN_LINE _Alignas(LINE)
#else
#define OWN_LINE
#endif

struct sum {
    OWN_LINE long total;
    long count;
};

static _Alignas(LINE) struct sum *volatile all_sums;

FRAME void add_up(volatile struct sum *sum, int value)
{
    EACH_TURN(i)
    sum->total += value; /* line: sum */
}

FRAME void sums_step(int member)
{
    add_up(&all_sums[member], member); /* line: call */
    keep(NULL);
}

FRAME void sums(void)
{
    struct sum *sums = aligned_alloc(LINE, 4 * sizeof(*sums)); /* line: allocation */
    all_sums = memset(sums, 0, 4 * sizeof(*sums));
    run_team(4, sums_step);
    free(sums);
}

struct spinlock {
    OWN_LINE atomic_flag held;
};

static _Alignas(LINE) struct spinlock lock_pool[41];

/* Each thread's objects hash to locks that no other thread needs. */
FRAME void locks_step(int member)
{
    EACH_TURN(i)
    {
        struct spinlock *lock = &lock_pool[i % 10 * 4 + member];
        while (atomic_flag_test_and_set(&lock->held))
            ;
        atomic_flag_clear_explicit(&lock->held, memory_order_release);
    }
}

FRAME void locks(void)
{
    run_team(4, locks_step);
}

struct queue {
    OWN_LINE atomic_long head;
    OWN_LINE atomic_long tail;
};

static _Alignas(LINE) struct queue queue;

/* One thread takes tickets at each end. Neither has to look at the other end. */
FRAME void queue_step(int member)
{
    EACH_TURN(i)
    atomic_fetch_add(member ? &queue.head : &queue.tail, 1);
}

FRAME void queue_ends(void)
{
    run_team(2, queue_step);
}

/* No case of false sharing, though samples often meet on different members. */
FRAME void both_ends_step(int member)
{
    (void)member;
    EACH_TURN(i)
    {
        atomic_fetch_add(&queue.head, 1);
        atomic_fetch_add(&queue.tail, 1);
    }
}

FRAME void both_ends(void)
{
    run_team(2, both_ends_step);
}

/* One instruction serves both members, as it would the elements of an array. */
FRAME void take_tickets(atomic_long *end)
{
    for (int i = 0; i < 100; i++)
        atomic_fetch_add(end, 1);
}

FRAME void both_ends_by_call_step(int member)
{
    (void)member;
    take_tickets(keep(&queue.head));
    take_tickets(keep(&queue.tail));
}

FRAME void both_ends_by_call(void)
{
    run_team(2, both_ends_by_call_step);
}

static _Alignas(LINE) pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

FRAME void mutex_step(int member)
{
    (void)member;
    EACH_TURN(i)
    if (pthread_mutex_trylock(&mutex) == 0)
        pthread_mutex_unlock(&mutex);
}

FRAME void one_mutex(void)
{
    run_team(2, mutex_step);
}

/* In time every thread takes every lock, but hardly ever when another does. */
FRAME void any_lock_step(int member)
{
    unsigned state = member + thread_cpu_ms();
    EACH_TURN(i)
    {
        struct spinlock *lock = &lock_pool[next_random(&state) % 41];
        if (!atomic_flag_test_and_set(&lock->held))
            atomic_flag_clear_explicit(&lock->held, memory_order_release);
    }
}

FRAME void any_lock(void)
{
    run_team(2, any_lock_step);
}

/* In a section of their own, which they start, so that they are on one line in either order. */
__attribute__((section(".data.neighbours"))) OWN_LINE atomic_int hits, misses;
__asm__(".pushsection .data.neighbours, \"aw\"; .balign 64; .popsection");

FRAME void variables_step(int member)
{
    EACH_TURN(i)
    atomic_fetch_add(member ? &hits : &misses, 1);
}

FRAME void variables(void)
{
    run_team(2, variables_step);
}

static _Alignas(LINE) atomic_long *volatile small_blocks[3];

FRAME void blocks_step(int member)
{
    atomic_long *counter = small_blocks[member];
    EACH_TURN(i)
    atomic_fetch_add(counter, 1);
}

/* Of three blocks in a row, two are on one line. */
FRAME void blocks(void)
{
    struct counter {
        OWN_LINE atomic_long value;
    };
    for (int i = 0; i < 3; i++)
        small_blocks[i] = aligned_alloc(_Alignof(struct counter), sizeof(struct counter));
    run_team(3, blocks_step);
}

FRAME void local_array(void)
{
    _Alignas(LINE) struct sum partial[2] = {0};
    all_sums = keep(partial);
    run_team(2, sums_step);
    keep(partial);
}

SCENARIOS(SCENARIO(local_array), SCENARIO(sums), SCENARIO(locks), SCENARIO(queue_ends),
          SCENARIO(both_ends), SCENARIO(both_ends_by_call), SCENARIO(one_mutex), SCENARIO(any_lock),
          SCENARIO(variables), SCENARIO(blocks))
