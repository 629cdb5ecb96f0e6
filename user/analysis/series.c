#include "analysis/series.h"

#include "analysis/arithmetic.h"

GArray *series_resample(const GArray *series, struct time_span span, size_t count)
{
    GArray *result = g_array_sized_new(false, false, sizeof(struct profile_point), count);
    __int128 length = MAX((__int128)span.end_ns - span.start_ns, 0);
    size_t next = 0;
    int64_t value = 0;
    for (size_t i = 0; i < count; i++) {
        int64_t start = (int64_t)(span.start_ns + length * i / count);
        int64_t end = (int64_t)(span.start_ns + length * (i + 1) / count);
        struct profile_point point = {start, value, value};
        for (; next < series->len; next++) {
            struct profile_point old = g_array_index(series, struct profile_point, next);
            if (old.time_ns >= end && i + 1 < count)
                break;
            point.highest = MAX(point.highest, old.highest);
            point.last = value = old.last;
        }
        g_array_append_val(result, point);
    }
    return result;
}

int64_t series_highest(const GArray *series)
{
    int64_t highest = 0;
    for (size_t i = 0; i < series->len; i++)
        highest = MAX(highest, g_array_index(series, struct profile_point, i).highest);
    return highest;
}

/* Appends the process's points as changes from the value before each. */
static void add_changes(GArray *changes, const struct profile_process *process, int64_t shift_ns)
{
    const GArray *series = process->resident.series;
    int64_t value = 0;
    int64_t end_ns = process->end_ns;
    for (size_t i = 0; i < series->len; i++) {
        struct profile_point point = g_array_index(series, struct profile_point, i);
        /* Its first interval can begin before the process does. */
        int64_t time_ns = MAX(point.time_ns, process->start_ns);
        struct profile_point change = {saturating_add(time_ns, shift_ns),
                                       saturating_subtract(point.highest, value),
                                       saturating_subtract(point.last, value)};
        g_array_append_val(changes, change);
        value = point.last;
        end_ns = MAX(end_ns, time_ns);
    }
    if (process->ending != ENDING_RUNNING) {
        int64_t drop = saturating_subtract(0, value);
        struct profile_point change = {saturating_add(end_ns, shift_ns), drop, drop};
        g_array_append_val(changes, change);
    }
}

static int by_time(const void *left, const void *right)
{
    const struct profile_point *a = left;
    const struct profile_point *b = right;
    return compare_numbers(a->time_ns, b->time_ns);
}

GArray *series_total_resident(const GPtrArray *processes, int64_t start_unix_ns)
{
    GArray *points = g_array_new(false, false, sizeof(struct profile_point));
    for (size_t i = 0; i < processes->len; i++) {
        const struct profile_process *process = processes->pdata[i];
        add_changes(points, process,
                    saturating_subtract(process->run->start_unix_ns, start_unix_ns));
    }
    g_array_sort(points, by_time);
    int64_t total = 0;
    for (size_t i = 0; i < points->len; i++) {
        struct profile_point *point = &g_array_index(points, struct profile_point, i);
        accumulate(&point->highest, total);
        accumulate(&point->last, total);
        total = point->last;
    }
    return points;
}
