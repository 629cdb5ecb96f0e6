#include "broker/server/guard.h"

#include <bpf/bpf.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/queue.h>

struct guard {
    int map;
    pid_t pid;
    unsigned holders;
    bool raised;
    LIST_ENTRY(guard) entry;
};

/* A process that is traced anew has a second guard, while the links of the first still close. */
static LIST_HEAD(, guard) raised;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t released = PTHREAD_COND_INITIALIZER;

struct guard *guard_new(int map, pid_t pid)
{
    struct guard *guard = malloc(sizeof(*guard));
    if (guard)
        *guard = (struct guard){map, pid, .holders = 1};
    return guard;
}

bool guard_raise(struct guard *guard)
{
    if (guard->map < 0 || guard->raised)
        return true;
    pthread_mutex_lock(&lock);
    guard->raised = bpf_map_update_elem(guard->map, &guard->pid, &(bool){true}, BPF_ANY) == 0;
    if (guard->raised)
        LIST_INSERT_HEAD(&raised, guard, entry);
    pthread_mutex_unlock(&lock);
    return guard->raised;
}

static void lower(struct guard *guard)
{
    LIST_REMOVE(guard, entry);
    const struct guard *other;
    LIST_FOREACH (other, &raised, entry)
        if (other->pid == guard->pid)
            return;
    bpf_map_delete_elem(guard->map, &guard->pid);
}

void guard_hold(struct guard *guard)
{
    pthread_mutex_lock(&lock);
    guard->holders++;
    pthread_mutex_unlock(&lock);
}

void guard_release(struct guard *guard)
{
    pthread_mutex_lock(&lock);
    if (--guard->holders == 0) {
        if (guard->raised)
            lower(guard);
        free(guard);
    }
    pthread_cond_broadcast(&released);
    pthread_mutex_unlock(&lock);
}

void guard_await_others(struct guard *guard)
{
    pthread_mutex_lock(&lock);
    while (guard->holders > 1)
        pthread_cond_wait(&released, &lock);
    pthread_mutex_unlock(&lock);
}
