/* Seven threads that allocate alike, and one that allocates elsewhere. */
#include <pthread.h>
#include <stdlib.h>

#define THREADS 8

static void *usual(void *unused)
{
    for (int i = 0; i < 10; i++)
        free(malloc(10000));
    return unused;
}

static void *odd(void *unused)
{
    free(malloc(300000));
    return unused;
}

int main(void)
{
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, i == 5 ? odd : usual, NULL);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    return 0;
}
