#include "process/series.h"

#define ABOUT_A_MILLISECOND 20

void series_init(struct series *series)
{
    series->points = g_array_new(false, false, sizeof(struct profile_point));
    series->shift = ABOUT_A_MILLISECOND;
}

void series_clear(struct series *series)
{
    g_array_unref(series->points);
}

/* Threads' records can be a little out of time order; a late one joins the last interval. */
static bool absorb(struct profile_point *last, const struct profile_point *next)
{
    if (next->time_ns > last->time_ns)
        return false;
    last->highest = MAX(last->highest, next->highest);
    last->last = next->last;
    return true;
}

static int64_t interval_start(const struct series *series, int64_t time_ns)
{
    return time_ns >> series->shift << series->shift;
}

static void double_intervals(struct series *series)
{
    struct profile_point *points = &g_array_index(series->points, struct profile_point, 0);
    unsigned kept = 0;
    series->shift++;
    for (unsigned i = 0; i < series->points->len; i++) {
        points[i].time_ns = interval_start(series, points[i].time_ns);
        if (!kept || !absorb(&points[kept - 1], &points[i]))
            points[kept++] = points[i];
    }
    g_array_set_size(series->points, kept);
}

void series_add(struct series *series, int64_t time_ns, int64_t value)
{
    GArray *points = series->points;
    struct profile_point point = {interval_start(series, time_ns), value, value};
    if (points->len) {
        struct profile_point *last = &g_array_index(points, struct profile_point, points->len - 1);
        if (absorb(last, &point))
            return;
        point.highest = MAX(value, last->last);
    }
    g_array_append_val(points, point);
    while (points->len > SERIES_MAX_POINTS)
        double_intervals(series);
}

void series_store(const struct series *series, GArray *points)
{
    g_array_append_vals(points, series->points->data, series->points->len);
}
