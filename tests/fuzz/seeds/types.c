/* Compiled into the fuzzers' first inputs: small, with inlined calls and several kinds of type. */
#include <stdlib.h>

struct counter {
    _Atomic long hits;
    unsigned flag : 3;
    union {
        struct counter *next;
        char name[2][4];
    };
};

typedef struct counter pair[2];
pair table;

static inline __attribute__((always_inline)) void count(struct counter *counter, long amount)
{
    counter->hits += amount;
    counter->flag ^= amount > 9 ? amount / 3 : 1;
}

void work(struct counter *counter, long amount)
{
    for (; counter; counter = counter->next)
        count(counter, amount);
}

struct counter *grow(size_t size)
{
    struct counter *more = calloc(size, sizeof(*more));
    count(&table[1], (long)size);
    return table->next = more;
}
