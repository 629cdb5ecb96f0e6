#include "process/threads.h"

#include "process/procfs.h"

struct thread {
    pid_t tid;
    bool leaving;
    char name[16];
};

void threads_init(struct threads *threads)
{
    *threads = (struct threads){
        .live = g_hash_table_new_full(NULL, NULL, NULL, g_free),
        .ended = g_array_new(false, false, sizeof(struct thread)),
    };
}

void threads_clear(struct threads *threads)
{
    g_hash_table_unref(threads->live);
    g_array_unref(threads->ended);
}

static struct thread *find(const struct threads *threads, pid_t tid)
{
    return g_hash_table_lookup(threads->live, GINT_TO_POINTER(tid));
}

void threads_start(struct threads *threads, pid_t tid, const char *name)
{
    struct thread *thread = find(threads, tid);
    if (!thread) {
        thread = g_new0(struct thread, 1);
        thread->tid = tid;
        g_hash_table_insert(threads->live, GINT_TO_POINTER(tid), thread);
    }
    g_strlcpy(thread->name, name, sizeof(thread->name));
}

void threads_end(struct threads *threads, pid_t tid, const char *name)
{
    threads_start(threads, tid, name);
    if (threads->ended->len < THREADS_LISTED)
        g_array_append_vals(threads->ended, find(threads, tid), 1);
    else
        threads->unlisted++;
    g_hash_table_remove(threads->live, GINT_TO_POINTER(tid));
}

void threads_refresh(struct threads *threads, pid_t pid)
{
    g_autoptr(GArray) tids = procfs_threads(pid);
    for (unsigned i = 0; i < tids->len; i++) {
        pid_t tid = g_array_index(tids, pid_t, i);
        struct procfs_stat stat;
        g_autofree char *name = procfs_read(tid, "comm");
        if (name && procfs_stat(tid, &stat) && stat.state != 'Z')
            threads_start(threads, tid, g_strchomp(name));
    }
}

unsigned threads_live_count(const struct threads *threads)
{
    return g_hash_table_size(threads->live);
}

bool threads_has(const struct threads *threads, pid_t tid)
{
    return find(threads, tid);
}

bool threads_is_staying(const struct threads *threads, pid_t tid)
{
    return find(threads, tid) && !find(threads, tid)->leaving;
}

static gboolean is_staying(void *tid, void *thread, void *excepted)
{
    return tid != excepted && !((struct thread *)thread)->leaving;
}

bool threads_is_last(const struct threads *threads, pid_t tid)
{
    return !g_hash_table_find(threads->live, is_staying, GINT_TO_POINTER(tid));
}

void threads_leave(struct threads *threads, pid_t tid)
{
    find(threads, tid)->leaving = true;
}

pid_t threads_representative(const struct threads *threads, pid_t pid)
{
    const struct thread *thread = find(threads, pid);
    if (!thread || thread->leaving)
        thread = g_hash_table_find(threads->live, is_staying, NULL);
    return thread ? thread->tid : pid;
}

static void store_thread(const struct thread *thread, struct profile *profile, GArray *stored)
{
    struct profile_thread row = {.tid = thread->tid, .name = profile_text(profile, thread->name)};
    g_array_append_val(stored, row);
}

static int compare_tids(const void *a, const void *b)
{
    return (int)(((const struct profile_thread *)a)->tid - ((const struct profile_thread *)b)->tid);
}

void threads_store(const struct threads *threads, struct profile *profile, GArray *stored)
{
    GHashTableIter each;
    g_hash_table_iter_init(&each, threads->live);
    for (void *thread; g_hash_table_iter_next(&each, NULL, &thread);)
        store_thread(thread, profile, stored);
    for (unsigned i = 0; i < threads->ended->len; i++)
        store_thread(&g_array_index(threads->ended, struct thread, i), profile, stored);

    /* The kernel reuses tids, and a profile has one row for each. */
    g_array_sort(stored, compare_tids);
    for (unsigned i = stored->len; i-- > 1;)
        if (!compare_tids(&g_array_index(stored, struct profile_thread, i),
                          &g_array_index(stored, struct profile_thread, i - 1)))
            g_array_remove_index(stored, i);
}
