#include "process/cpu.h"

#include "base/clock.h"

#define MOST_POINTS 256

void cpu_series_init(struct cpu_series *series)
{
    *series = (struct cpu_series){g_array_new(false, false, sizeof(struct profile_cpu_point)),
                                  100 * NS_PER_MS};
}

void cpu_series_clear(struct cpu_series *series)
{
    g_array_unref(series->points);
}

void cpu_series_read(struct cpu_series *series, pid_t pid, int64_t time_ns)
{
    clockid_t clock = 0;
    struct timespec used;
    if (clock_getcpuclockid(pid, &clock) != 0 || clock_gettime(clock, &used) != 0)
        return;
    struct profile_cpu_point *points = (void *)series->points->data;
    size_t count = series->points->len;
    if (count >= 2 && points[count - 1].time_ns - points[count - 2].time_ns < series->step_ns)
        count--;
    if (count == MOST_POINTS) {
        count /= 2;
        for (size_t i = 0; i < count; i++)
            points[i] = points[2 * i];
        series->step_ns = (time_ns - points[0].time_ns) / (int64_t)count;
    }
    struct profile_cpu_point point = {time_ns, used.tv_sec * 1000 * NS_PER_MS + used.tv_nsec};
    g_array_append_val(g_array_set_size(series->points, count), point);
}
