/*
 * A toy particle simulation on MPI ranks of two threads each, with three faults for memtrace to
 * find: save_snapshot() leaks, the threads' counters share a cache line, and the ranks' loads are
 * uneven, so that one waits for the other in MPI_Allreduce.
 */
#include <mpi.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define STEPS 20
#define SWEEPS 6
#define THREADS 2
#define PARTICLES_PER_SHARE (512 * 1024)
#define SNAPSHOT_PARTICLES (16 * 1024)

struct particle {
    double position;
    double velocity;
};

struct counter {
    atomic_long moves;
    atomic_long bounces;
};

struct worker {
    pthread_t thread;
    int index;
    int core;
    struct particle *particles;
    size_t count;
};

static _Alignas(64) struct counter counters[THREADS];
static pthread_barrier_t step_edge;
static struct particle *volatile latest_snapshot;

static void *or_abort(void *block)
{
    if (!block) {
        perror("particles");
        abort();
    }
    return block;
}

/* Left to the scheduler, both threads of a short run may stay on one core. */
static void move_to_own_core(int index)
{
    cpu_set_t allowed, chosen;
    sched_getaffinity(0, sizeof(allowed), &allowed);
    index %= CPU_COUNT(&allowed);
    CPU_ZERO(&chosen);
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
        if (CPU_ISSET(cpu, &allowed) && index-- == 0)
            CPU_SET(cpu, &chosen);
    sched_setaffinity(0, sizeof(chosen), &chosen);
}

static void move_particles(const struct worker *worker)
{
    struct counter *counter = &counters[worker->index];
    for (size_t i = 0; i < worker->count; i++) {
        struct particle *particle = &worker->particles[i];
        particle->position += particle->velocity;
        counter->moves++;
        if (particle->position < 0) {
            *particle = (struct particle){-particle->position, -particle->velocity};
            counter->bounces++;
        }
    }
}

static void *work(void *argument)
{
    const struct worker *worker = argument;
    move_to_own_core(worker->core);
    for (int step = 0; step < STEPS; step++) {
        pthread_barrier_wait(&step_edge);
        for (int sweep = 0; sweep < SWEEPS; sweep++)
            move_particles(worker);
        pthread_barrier_wait(&step_edge);
    }
    return NULL;
}

static struct particle *create_particles(size_t count)
{
    struct particle *particles = or_abort(malloc(count * sizeof(*particles)));
    for (size_t i = 0; i < count; i++)
        particles[i] = (struct particle){.position = (double)i, .velocity = (double)(i % 7) - 3};
    return particles;
}

static void start_workers(struct worker *workers, int rank, struct particle *particles,
                          size_t count)
{
    size_t each = count / THREADS;
    pthread_barrier_init(&step_edge, NULL, THREADS + 1);
    for (int i = 0; i < THREADS; i++) {
        workers[i] = (struct worker){.index = i,
                                     .core = rank * THREADS + i,
                                     .particles = particles + i * each,
                                     .count = each};
        pthread_create(&workers[i].thread, NULL, work, &workers[i]);
    }
}

/* Lets the workers start a step, and waits for its end. */
static void advance(void)
{
    pthread_barrier_wait(&step_edge);
    pthread_barrier_wait(&step_edge);
}

static void save_snapshot(const struct particle *particles)
{
    size_t bytes = SNAPSHOT_PARTICLES * sizeof(*particles);
    struct particle *snapshot = or_abort(malloc(bytes));
    latest_snapshot = memcpy(snapshot, particles, bytes);
}

int main(int argc, char **argv)
{
    int rank, threading;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &threading);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    size_t count = (size_t)(rank + 1) * PARTICLES_PER_SHARE;
    struct particle *particles = create_particles(count);
    struct worker workers[THREADS];
    start_workers(workers, rank, particles, count);

    long all_moves = 0;
    for (int step = 0; step < STEPS; step++) {
        advance();
        save_snapshot(particles);
        long own_moves = counters[0].moves + counters[1].moves;
        MPI_Allreduce(&own_moves, &all_moves, 1, MPI_LONG, MPI_SUM, MPI_COMM_WORLD);
    }
    if (rank == 0)
        printf("%ld particle moves in %d steps\n", all_moves, STEPS);
    for (int i = 0; i < THREADS; i++)
        pthread_join(workers[i].thread, NULL);
    free(particles);
    MPI_Finalize();
    return 0;
}
