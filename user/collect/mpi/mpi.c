#include "collect/mpi/mpi.h"

#include "mpi_records.h"
#include "profile/mpi.h"

struct tally {
    int64_t entered;
    int64_t returned;
    int64_t time_ns;
};

struct mpi {
    const GPtrArray *names; /* the run's: of the routines, by number */
    GArray *tallies;        /* by number */
};

static void *create(void)
{
    return g_ptr_array_new_with_free_func(g_free);
}

static void destroy(void *run)
{
    g_ptr_array_unref(run);
}

/* Clocks, tools' queries and Fortran's handle conversions cost far less than a probe does. */
static bool is_worth_a_probe(const char *name)
{
    static const char *const cheap[] = {"PMPI_Wtime", "PMPI_Wtick", "PMPI_T_*", "*_c2f*", "*_f2c*"};
    for (size_t i = 0; i < G_N_ELEMENTS(cheap); i++)
        if (g_pattern_match_simple(cheap[i], name))
            return false;
    return true;
}

static uint32_t routine_number(GPtrArray *names, const char *name)
{
    unsigned number = names->len;
    if (!g_ptr_array_find_with_equal_func(names, name, g_str_equal, &number))
        g_ptr_array_add(names, g_strdup(name));
    return number;
}

static void plan_object(void *run, struct plan *plan)
{
    /* The Fortran libraries have PMPI_ names too, but call the C library's. */
    if (!plan->is_mpi_library)
        return;
    struct probe_group *returns = plan_add_group(plan, "mpi_return", 0);
    struct probe_group *entries = plan_add_group(plan, "mpi_enter", 0);
    g_autoptr(GArray) functions = object_functions(plan->object, "PMPI_");
    for (unsigned i = 0; i < functions->len; i++) {
        const struct symbol *function = &g_array_index(functions, struct symbol, i);
        if (!is_worth_a_probe(function->name))
            continue;
        struct probe_needs needs = {.stack_pointer = true};
        uint64_t address = placement_choose(plan->object, function, needs).address;
        group_add_probe(returns, address, 0);
        group_add_probe(entries, address, routine_number(run, function->name + strlen("P")));
    }
}

static void *begin(void *run, const struct collector_context *context)
{
    (void)context;
    struct mpi *mpi = g_new(struct mpi, 1);
    *mpi = (struct mpi){run, g_array_new(false, true, sizeof(struct tally))};
    return mpi;
}

static void handle_record(void *state, const struct record *record, int64_t time_ns)
{
    (void)time_ns;
    struct mpi *mpi = state;
    const struct mpi_call *call = (const struct mpi_call *)record;
    if (call->routine >= mpi->tallies->len)
        g_array_set_size(mpi->tallies, mpi->names->len);
    struct tally *tally = &g_array_index(mpi->tallies, struct tally, call->routine);
    if (record->type == MPI_ENTERED) {
        tally->entered++;
    } else {
        tally->returned++;
        tally->time_ns += (int64_t)(record->time - call->entered);
    }
}

static void store(void *state, struct snapshot *snapshot, struct profile_process *stored)
{
    const struct mpi *mpi = state;
    GArray *routines = profile_add_mpi(stored)->routines;
    for (unsigned i = 0; i < mpi->tallies->len; i++) {
        const struct tally *tally = &g_array_index(mpi->tallies, struct tally, i);
        /* Either of a call's two records can be lost. */
        int64_t calls = MAX(tally->entered, tally->returned);
        if (!calls)
            continue;
        struct profile_routine routine = {
            .name = profile_text(snapshot_profile(snapshot), mpi->names->pdata[i]),
            .calls = calls,
            .time_ns = tally->time_ns,
            .bytes = PROFILE_UNKNOWN,
            .untimed_calls = calls - tally->returned,
        };
        g_array_append_val(routines, routine);
    }
}

static void release(void *state)
{
    struct mpi *mpi = state;
    g_array_unref(mpi->tallies);
    g_free(mpi);
}

const struct collector mpi_collector = {
    .name = "mpi",
    .family = FAMILY_MPI,
    .create = create,
    .destroy = destroy,
    .plan = plan_object,
    .begin = begin,
    .record = handle_record,
    .store = store,
    .release = release,
};
