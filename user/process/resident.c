#include "process/resident.h"

#include "process/procfs.h"

#define KIB 1024

void resident_init(struct resident *resident)
{
    *resident = (struct resident){0};
    series_init(&resident->series);
}

void resident_clear(struct resident *resident)
{
    series_clear(&resident->series);
}

bool resident_update(struct resident *resident, int64_t time_ns, struct resident_bytes bytes)
{
    resident->now = bytes.anonymous + bytes.file + bytes.shared;
    if (!resident->series.points->len)
        resident->first = resident->now;
    series_add(&resident->series, time_ns, resident->now);
    if (resident->now <= resident->peak)
        return false;
    resident->peak = resident->now;
    resident->at_peak = bytes;
    resident->peak_time_ns = time_ns;
    return true;
}

bool resident_read(pid_t id, struct resident_bytes *bytes, int64_t *high_water_mark)
{
    g_autofree char *status = procfs_read(id, "status");
    bytes->anonymous = KIB * procfs_number(status, "RssAnon:");
    bytes->file = KIB * procfs_number(status, "RssFile:");
    bytes->shared = KIB * procfs_number(status, "RssShmem:");
    *high_water_mark = KIB * procfs_number(status, "VmHWM:");
    return bytes->anonymous >= 0;
}

void resident_store(const struct resident *resident, struct profile_resident *stored)
{
    stored->peak_bytes = resident->peak;
    stored->peak_anonymous_bytes = resident->at_peak.anonymous;
    stored->peak_file_bytes = resident->at_peak.file;
    stored->peak_shared_bytes = resident->at_peak.shared;
    stored->peak_time_ns = resident->peak_time_ns;
    stored->start_bytes = resident->first;
    series_store(&resident->series, stored->series);
}
