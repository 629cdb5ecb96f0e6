#include "analysis/routines.h"

#include "analysis/arithmetic.h"

static int longest_first(const void *left, const void *right)
{
    const struct profile_routine *a = *(void *const *)left;
    const struct profile_routine *b = *(void *const *)right;
    return compare_numbers(b->time_ns, a->time_ns);
}

GPtrArray *routines_rank(const struct profile_mpi *mpi)
{
    GPtrArray *ranked = g_ptr_array_new();
    for (size_t i = 0; i < mpi->routines->len; i++)
        g_ptr_array_add(ranked, &g_array_index(mpi->routines, struct profile_routine, i));
    g_ptr_array_sort(ranked, longest_first);
    return ranked;
}

struct routine_totals routines_total(const struct profile_mpi *mpi)
{
    static const char *const setup[] = {"MPI_Init", "MPI_Init_thread", "MPI_Finalize", NULL};
    struct routine_totals totals = {0};
    for (size_t i = 0; mpi && i < mpi->routines->len; i++) {
        const struct profile_routine *routine =
            &g_array_index(mpi->routines, struct profile_routine, i);
        accumulate(&totals.calls, routine->calls);
        accumulate(&totals.untimed_calls, routine->untimed_calls);
        accumulate(&totals.time_ns, routine->time_ns);
        if (g_strv_contains(setup, routine->name))
            accumulate(&totals.setup_ns, routine->time_ns);
    }
    return totals;
}
