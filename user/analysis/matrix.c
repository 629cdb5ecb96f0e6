#include "analysis/matrix.h"

#include "analysis/arithmetic.h"

struct member {
    struct profile_thread thread;
    int64_t samples;
    size_t place; /* in the matrix, from 1; 0 if left out */
};

static struct member *member_of(GHashTable *members, int64_t tid)
{
    struct member *member = g_hash_table_lookup(members, &tid);
    if (!member) {
        member = g_new0(struct member, 1);
        member->thread.tid = tid;
        g_hash_table_insert(members, &member->thread.tid, member);
    }
    return member;
}

/* By tid. A pair may name a thread that the process does not list. */
static GHashTable *gather_members(const struct profile_process *process)
{
    GHashTable *members = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, g_free);
    for (size_t i = 0; i < process->threads->len; i++) {
        struct profile_thread thread = g_array_index(process->threads, struct profile_thread, i);
        member_of(members, thread.tid)->thread = thread;
    }
    const GArray *pairs = process->sharing->pairs;
    for (size_t i = 0; i < pairs->len; i++) {
        struct profile_thread_pair pair = g_array_index(pairs, struct profile_thread_pair, i);
        int64_t samples = saturating_add(pair.true_samples, pair.false_samples);
        accumulate(&member_of(members, pair.tid_a)->samples, samples);
        accumulate(&member_of(members, pair.tid_b)->samples, samples);
    }
    return members;
}

static int by_tid(const void *left, const void *right)
{
    const struct member *a = *(void *const *)left;
    const struct member *b = *(void *const *)right;
    return compare_numbers(a->thread.tid, b->thread.tid);
}

static int busiest_first(const void *left, const void *right)
{
    const struct member *a = *(void *const *)left;
    const struct member *b = *(void *const *)right;
    return a->samples != b->samples ? compare_numbers(b->samples, a->samples) : by_tid(left, right);
}

static GArray *assign_places(GHashTable *members, size_t limit)
{
    g_autoptr(GPtrArray) chosen = g_ptr_array_new();
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, members);
    for (void *member = NULL; g_hash_table_iter_next(&iterator, NULL, &member);)
        if (g_hash_table_size(members) <= limit || ((struct member *)member)->samples > 0)
            g_ptr_array_add(chosen, member);
    g_ptr_array_sort(chosen, busiest_first);
    g_ptr_array_set_size(chosen, (int)MIN(chosen->len, limit));
    g_ptr_array_sort(chosen, by_tid);

    GArray *threads = g_array_new(false, false, sizeof(struct profile_thread));
    for (size_t i = 0; i < chosen->len; i++) {
        struct member *member = chosen->pdata[i];
        member->place = i + 1;
        g_array_append_val(threads, member->thread);
    }
    return threads;
}

static void add_pair(struct matrix_cell *cell, struct profile_thread_pair pair)
{
    accumulate(&cell->true_samples, pair.true_samples);
    accumulate(&cell->false_samples, pair.false_samples);
}

struct thread_matrix *thread_matrix_new(const struct profile_process *process, size_t limit)
{
    g_autoptr(GHashTable) members = gather_members(process);
    struct thread_matrix *matrix = g_new(struct thread_matrix, 1);
    matrix->threads = assign_places(members, limit);
    size_t size = matrix->threads->len;
    matrix->omitted_threads = g_hash_table_size(members) - size;
    matrix->cells = g_malloc0_n(size * size, sizeof *matrix->cells);
    const GArray *pairs = process->sharing->pairs;
    for (size_t i = 0; i < pairs->len; i++) {
        struct profile_thread_pair pair = g_array_index(pairs, struct profile_thread_pair, i);
        size_t a = member_of(members, pair.tid_a)->place;
        size_t b = member_of(members, pair.tid_b)->place;
        if (a && b)
            add_pair(&matrix->cells[(MIN(a, b) - 1) * size + MAX(a, b) - 1], pair);
    }
    return matrix;
}

void thread_matrix_free(struct thread_matrix *matrix)
{
    g_array_unref(matrix->threads);
    g_free(matrix->cells);
    g_free(matrix);
}

struct matrix_cell thread_matrix_cell(const struct thread_matrix *matrix, size_t row, size_t column)
{
    return matrix->cells[MIN(row, column) * matrix->threads->len + MAX(row, column)];
}

struct matrix_cell sharing_total(const struct profile_sharing *sharing)
{
    struct matrix_cell total = {0};
    for (size_t i = 0; sharing && i < sharing->pairs->len; i++)
        add_pair(&total, g_array_index(sharing->pairs, struct profile_thread_pair, i));
    return total;
}
