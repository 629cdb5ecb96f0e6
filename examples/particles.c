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
#define SWEEPS 4
#define THREADS 2
#define PARTICLES_PER_SHARE (512 * 1024)
#define SNAPSHOT_PARTICLES (16 * 1024)

struct particle {
    double position;
    double velocity;
};

struct worker {
    pthread_t thread;
    int index;
    struct particle *particles;
    size_t count;
};

static _Alignas(64) atomic_long moves[THREADS];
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
    CPU_ZERO(&chosen);
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
        if (CPU_ISSET(cpu, &allowed) && index-- == 0)
            CPU_SET(cpu, &chosen);
    sched_setaffinity(0, sizeof(chosen), &chosen);
}

static void *move_particles(void *argument)
{
    struct worker *worker = argument;
    move_to_own_core(worker->index);
    for (int sweep = 0; sweep < SWEEPS; sweep++) {
        for (size_t i = 0; i < worker->count; i++) {
            worker->particles[i].position += worker->particles[i].velocity;
            moves[worker->index]++;
        }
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

static void advance(struct particle *particles, size_t count)
{
    struct worker workers[THREADS];
    size_t each = count / THREADS;
    for (int i = 0; i < THREADS; i++) {
        workers[i] = (struct worker){.index = i, .particles = particles + i * each, .count = each};
        pthread_create(&workers[i].thread, NULL, move_particles, &workers[i]);
    }
    for (int i = 0; i < THREADS; i++)
        pthread_join(workers[i].thread, NULL);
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

    long all_moves = 0;
    for (int step = 0; step < STEPS; step++) {
        advance(particles, count);
        save_snapshot(particles);
        long own_moves = moves[0] + moves[1];
        MPI_Allreduce(&own_moves, &all_moves, 1, MPI_LONG, MPI_SUM, MPI_COMM_WORLD);
    }
    if (rank == 0)
        printf("%ld particle moves in %d steps\n", all_moves, STEPS);
    free(particles);
    MPI_Finalize();
    return 0;
}
