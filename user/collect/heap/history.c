#include "collect/heap/history.h"

#include "base/clock.h"

#define INTERVALS 32
#define MOST_MARKS 48
#define FIRST_SHIFT 20

/* What it takes to be called growth: in a shorter trace, all is set-up. */
#define SHORTEST_TRACE_NS NS_PER_SECOND
#define FEWEST_RISES 4

#define SITES_WITH_POINTS 200

/* An interval in which the site changed. `lowest` and `highest` lack `last` until it is settled. */
struct mark {
    int64_t time_ns; /* since the start */
    int64_t lowest;
    int64_t highest;
    int64_t last;
};

struct track {
    struct mark *marks;
    uint32_t count;
    uint32_t room;
    int64_t changed_ns;
};

struct history {
    int64_t start_ns;
    unsigned shift; /* an interval is 2^shift ns */
    GArray *tracks; /* by site */
};

static void clear_track(void *track)
{
    g_free(((struct track *)track)->marks);
}

struct history *history_new(int64_t start_ns)
{
    struct history *history = g_new(struct history, 1);
    *history =
        (struct history){start_ns, FIRST_SHIFT, g_array_new(false, true, sizeof(struct track))};
    g_array_set_clear_func(history->tracks, clear_track);
    return history;
}

void history_free(struct history *history)
{
    g_array_unref(history->tracks);
    g_free(history);
}

/* Returns the time since the start. */
static int64_t reach(struct history *history, int64_t time_ns)
{
    int64_t since_start = MAX(time_ns - history->start_ns, 0);
    while (since_start >> history->shift >= INTERVALS)
        history->shift++;
    return since_start;
}

static void settle(struct mark *mark)
{
    mark->lowest = MIN(mark->lowest, mark->last);
    mark->highest = MAX(mark->highest, mark->last);
}

/* Joins the marks that have come to share an interval. */
static void compact(struct track *track, unsigned shift)
{
    uint32_t kept = 0;
    for (uint32_t i = 0; i < track->count; i++) {
        struct mark mark = track->marks[i];
        settle(&mark);
        mark.time_ns = mark.time_ns >> shift << shift;
        if (kept && track->marks[kept - 1].time_ns == mark.time_ns) {
            kept--;
            mark.lowest = MIN(mark.lowest, track->marks[kept].lowest);
            mark.highest = MAX(mark.highest, track->marks[kept].highest);
        }
        track->marks[kept++] = mark;
    }
    track->count = kept;
}

static void add_mark(struct track *track, unsigned shift, int64_t time_ns)
{
    int64_t level = track->count ? track->marks[track->count - 1].last : 0;
    if (track->count == MOST_MARKS)
        compact(track, shift);
    if (track->count == track->room) {
        track->room = MIN(track->room * 2 + 1, MOST_MARKS);
        track->marks = g_renew(struct mark, track->marks, track->room);
    }
    track->marks[track->count++] = (struct mark){time_ns, level, level, level};
}

void history_change(struct history *history, uint32_t site, int64_t bytes, int64_t time_ns)
{
    if (site >= history->tracks->len)
        g_array_set_size(history->tracks, site + 1);
    struct track *track = &g_array_index(history->tracks, struct track, site);
    int64_t now = reach(history, time_ns);
    unsigned shift = history->shift;
    if (!track->count || track->marks[track->count - 1].time_ns >> shift != now >> shift)
        add_mark(track, shift, now);
    struct mark *mark = &track->marks[track->count - 1];
    if (now > track->changed_ns)
        settle(mark);
    mark->last = bytes;
    track->changed_ns = now;
}

/* How the least that a site held moved from each interval to the next. */
struct course {
    int64_t risen, fallen;
    int rises;
    int first, last; /* the intervals of the first and last rise */
    int longest_wait;
    int64_t gain; /* from the first rise to the last */
    int releases; /* intervals in which it gave memory back */
};

static struct course find_course(const struct track *track, unsigned shift, int intervals)
{
    struct course course = {0};
    size_t next = 0;
    int64_t level = 0, before = 0, first_floor = 0;
    for (int i = 0; i < intervals; i++) {
        int64_t floor = level;
        if (next < track->count && track->marks[next].time_ns >> shift == i) {
            const struct mark *mark = &track->marks[next++];
            course.releases += mark->last < mark->highest || mark->lowest < level;
            floor = mark->lowest;
            level = mark->last;
        }
        if (floor > before) {
            if (course.rises++) {
                course.longest_wait = MAX(course.longest_wait, i - course.last);
            } else {
                course.first = i;
                first_floor = floor;
            }
            course.last = i;
            course.gain = floor - first_floor;
        }
        course.risen += MAX(floor - before, 0);
        course.fallen += MAX(before - floor, 0);
        before = floor;
    }
    return course;
}

static void store_trend(const struct track *track, unsigned shift, int64_t duration_ns,
                        struct profile_site *site)
{
    /* A program that frees its cache on the way out has still let it grow. */
    int intervals = (int)((duration_ns - duration_ns / 32) >> shift);
    struct course course = find_course(track, shift, intervals);
    int span = course.last - course.first;
    bool holds = track->count && track->marks[track->count - 1].last > 0;
    bool grew = duration_ns >= SHORTEST_TRACE_NS && course.rises >= FEWEST_RISES &&
                span >= intervals / 4 && course.gain > 0 && course.fallen <= course.risen / 4;
    /* An array that doubles waits twice as long for each step. */
    if (grew && intervals - course.last <= MAX(intervals / 4, 2 * course.longest_wait))
        site->trend = TREND_GROWING;
    else if (holds)
        site->trend = grew ? TREND_LEVELLED : course.releases > 2 ? TREND_SAWTOOTH : TREND_SET_UP;
    if (site->trend >= TREND_LEVELLED)
        site->growth_bytes_per_minute =
            (int64_t)((double)course.gain * 60 * NS_PER_SECOND / (double)((int64_t)span << shift));
}

static int most_telling_first(const void *left, const void *right)
{
    const struct profile_site *a = *(void *const *)left, *b = *(void *const *)right;
    if (a->growth_bytes_per_minute != b->growth_bytes_per_minute)
        return a->growth_bytes_per_minute > b->growth_bytes_per_minute ? -1 : 1;
    int64_t first = MAX(a->live_bytes, a->peak_bytes), second = MAX(b->live_bytes, b->peak_bytes);
    return (first < second) - (first > second);
}

static void store_points(const struct history *history, uint32_t site, GArray *points)
{
    const struct track *track = &g_array_index(history->tracks, struct track, site);
    for (const struct mark *mark = track->marks; mark < track->marks + track->count; mark++) {
        struct profile_site_point point = {site, history->start_ns + mark->time_ns, mark->lowest,
                                           mark->highest, mark->last};
        g_array_append_val(points, point);
    }
}

void history_store(struct history *history, int64_t end_ns, struct profile_heap *heap)
{
    int64_t duration_ns = reach(history, end_ns);
    struct profile_site *sites = (struct profile_site *)heap->sites->data;
    g_array_set_size(history->tracks, heap->sites->len);
    g_autoptr(GPtrArray) ranked = g_ptr_array_sized_new(heap->sites->len);
    for (uint32_t i = 0; i < heap->sites->len; i++) {
        struct track *track = &g_array_index(history->tracks, struct track, i);
        compact(track, history->shift);
        store_trend(track, history->shift, duration_ns, &sites[i]);
        g_ptr_array_add(ranked, &sites[i]);
    }
    if (duration_ns < SHORTEST_TRACE_NS || !ranked->len)
        return;
    g_ptr_array_sort(ranked, most_telling_first);
    void *last = ranked->pdata[MIN(ranked->len, SITES_WITH_POINTS) - 1];
    for (uint32_t i = 0, stored = 0; i < heap->sites->len; i++) {
        int order = most_telling_first(&(void *){&sites[i]}, &last);
        if (order < 0 || (order == 0 && stored++ < SITES_WITH_POINTS))
            store_points(history, i, heap->site_points);
    }
}
