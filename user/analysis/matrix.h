/* Communication between a process's threads, as symmetric matrices of bounded size. */
#pragma once

#include "profile/sharing.h"

struct matrix_cell {
    int64_t true_samples;
    int64_t false_samples;
};

struct thread_matrix {
    GArray *threads;           /* struct profile_thread, by tid */
    struct matrix_cell *cells; /* for thread_matrix_cell() */
    size_t omitted_threads;
};

/*
 * All the process's threads if there are at most `limit`; otherwise those that communicated, up to
 * that many, the busiest first to get a place.
 */
struct thread_matrix *thread_matrix_new(const struct profile_process *process, size_t limit);
void thread_matrix_free(struct thread_matrix *matrix);
typedef struct thread_matrix ThreadMatrix;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ThreadMatrix, thread_matrix_free)

struct matrix_cell thread_matrix_cell(const struct thread_matrix *matrix, size_t row,
                                      size_t column);

/* Over all pairs, each counted once. 0 if `sharing` is NULL. */
struct matrix_cell sharing_total(const struct profile_sharing *sharing);
