/*
 * pairs THREADS PAIRS: after a line on stdin, each thread makes PAIRS malloc/free pairs 20 frames
 * below its start. Prints "ready" first, and at the end the nanoseconds that a pair took a thread.
 */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define DEPTH 20
#define MOST_THREADS 256

static long pairs;

__attribute__((noinline)) static void descend(int frames) /* NOLINT(misc-no-recursion) */
{
    if (frames > 1) {
        descend(frames - 1);
        return;
    }
    for (long i = 0; i < pairs; i++)
        free(malloc(16 + i % 256));
}

static void *allocate(void *unused)
{
    descend(DEPTH);
    return unused;
}

static double now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

int main(int argc, char **argv)
{
    long count = argc == 3 ? strtol(argv[1], NULL, 10) : 0;
    if (count < 1 || count > MOST_THREADS) {
        fprintf(stderr, "usage: pairs THREADS PAIRS\n");
        return 2;
    }
    pairs = strtol(argv[2], NULL, 10);
    puts("ready");
    fflush(stdout);
    getchar();

    pthread_t threads[MOST_THREADS];
    double start = now_ns();
    for (long i = 0; i < count; i++)
        if (pthread_create(&threads[i], NULL, allocate, NULL) != 0)
            return 1;
    for (long i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
    printf("%.1f\n", (now_ns() - start) / (double)pairs);
    return 0;
}
