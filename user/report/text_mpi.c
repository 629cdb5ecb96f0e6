/* The text on time in MPI. */
#include "analysis/arithmetic.h"
#include "analysis/routines.h"
#include "report/grid.h"
#include "report/text.h"

void text_mpi_finding(const struct text *text)
{
    const GPtrArray *processes = text->job->principal;
    g_autoptr(GArray) routines = routines_merge(processes);
    if (routines->len == 0)
        return;
    int64_t mpi_ns = 0;
    int64_t all_ns = 0;
    for (size_t i = 0; i < processes->len; i++) {
        const struct profile_process *process = processes->pdata[i];
        accumulate(&mpi_ns, routines_total(process->mpi).time_ns);
        accumulate(&all_ns, process_duration(process));
    }
    struct page *page = text->page;
    const struct profile_routine *top = &g_array_index(routines, struct profile_routine, 0);
    page_flow(page, 0, STYLE_STRONG, "MPI took %s", units_percent(mpi_ns, all_ns).text);
    page_flow(page, 0, STYLE_PLAIN, " of the %s time: %s in %s",
              processes->len > 1 ? "ranks'" : "traced", units_percent(top->time_ns, all_ns).text,
              top->name);
    if (routines->len > 1)
        page_flow(page, 0, STYLE_PLAIN, ", then %s in %s",
                  units_percent(top[1].time_ns, all_ns).text, top[1].name);
    page_flow(page, 0, STYLE_PLAIN, ".");
    page_end_line(page);
}

static void add_routine(struct page *page, struct grid *grid, const struct profile_routine *routine,
                        int64_t total_ns)
{
    int64_t timed_calls = saturating_subtract(routine->calls, routine->untimed_calls);
    grid_row(grid);
    grid_cell(grid, ALIGN_RIGHT, timed_calls > 0 ? units_duration(routine->time_ns).text : "?");
    grid_cell(grid, ALIGN_RIGHT, units_percent(routine->time_ns, total_ns).text);
    grid_cell(grid, ALIGN_LEFT, page_fit(page, routine->name, 32));
    grid_cell(grid, ALIGN_RIGHT, units_count(routine->calls).text);
    grid_cell(grid, ALIGN_RIGHT,
              timed_calls > 0 ? units_duration(routine->time_ns / timed_calls).text : "?");
    if (routine->bytes != PROFILE_UNKNOWN)
        grid_cell(grid, ALIGN_RIGHT, units_bytes(routine->bytes).text);
    if (routine->untimed_calls)
        grid_cell(grid, ALIGN_LEFT,
                  page_format(page, "(%s untimed)", units_count(routine->untimed_calls).text));
}

static void write_table(const struct text *text, const GPtrArray *routines, int64_t total_ns)
{
    struct page *page = text->page;
    size_t shown = text->length == LENGTH_FULL || routines->len <= 6 ? routines->len : 5;
    struct grid *grid = grid_new(page);
    grid_cell(grid, ALIGN_RIGHT, "     time");
    grid_cell(grid, ALIGN_RIGHT, "");
    grid_cell(grid, ALIGN_LEFT, "routine");
    grid_cell(grid, ALIGN_RIGHT, "calls");
    grid_cell(grid, ALIGN_RIGHT, "per call");
    struct profile_routine rest = {.bytes = PROFILE_UNKNOWN};
    for (size_t i = 0; i < routines->len; i++) {
        const struct profile_routine *routine = routines->pdata[i];
        if (i < shown) {
            add_routine(page, grid, routine, total_ns);
            continue;
        }
        accumulate(&rest.calls, routine->calls);
        accumulate(&rest.untimed_calls, routine->untimed_calls);
        accumulate(&rest.time_ns, routine->time_ns);
    }
    if (shown < routines->len) {
        rest.name = words_count(page, (int64_t)(routines->len - shown), "other routine");
        add_routine(page, grid, &rest, total_ns);
    }
    grid_finish(grid, 5);
}

void text_mpi(const struct text *text, const struct profile_process *process)
{
    struct page *page = text->page;
    if (!process->mpi || (process->mpi->routines->len == 0 && process->rank < 0))
        return;
    if (text->length == LENGTH_FULL)
        page_gap(page);
    if (process->mpi->routines->len == 0) {
        page_flow(page, 2, STYLE_PLAIN, "MPI: no call was seen");
        return;
    }
    struct routine_totals totals = routines_total(process->mpi);
    g_autoptr(GPtrArray) routines = routines_rank(process->mpi);
    page_flow(page, 2, STYLE_STRONG, "MPI time %s", units_duration(totals.time_ns).text);
    page_flow(page, 4, STYLE_PLAIN, " in %s, %s of the %s traced",
              words_count(page, totals.calls, "call"),
              units_percent(totals.time_ns, process_duration(process)).text,
              units_duration(process_duration(process)).text);
    page_end_line(page);
    if (text->length != LENGTH_BRIEF) {
        write_table(text, routines, totals.time_ns);
        return;
    }
    for (size_t i = 0; i < MIN(routines->len, 4); i++) {
        const struct profile_routine *routine = routines->pdata[i];
        page_flow(page, 6, STYLE_PLAIN, "%s%s %s", i ? ", " : "", routine->name,
                  units_duration(routine->time_ns).text);
    }
}
