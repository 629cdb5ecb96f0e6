#include "collect/mpi/usage.h"

#include "base/clock.h"
#include "process/procfs.h"

#include <unistd.h>

/* The fields of /proc/PID/stat, counted from the one after the name. */
enum {
    USER_TICKS = 11,
    SYSTEM_TICKS = 12,
    LAST_CPU = 36
};

void usage_read(const struct process *process, struct usage *usage)
{
    g_autofree char *stat = procfs_read(process_id(process), "stat");
    const char *after_name = stat ? strrchr(stat, ')') : NULL;
    g_auto(GStrv) fields = g_strsplit(after_name ? after_name + strlen(") ") : "", " ", 0);
    if (g_strv_length(fields) <= LAST_CPU)
        return;
    int64_t tick_ns = NS_PER_SECOND / sysconf(_SC_CLK_TCK);
    *usage = (struct usage){
        .known = true,
        .user_ns = g_ascii_strtoll(fields[USER_TICKS], NULL, 10) * tick_ns,
        .system_ns = g_ascii_strtoll(fields[SYSTEM_TICKS], NULL, 10) * tick_ns,
        .cpu = g_ascii_strtoll(fields[LAST_CPU], NULL, 10),
    };
    g_autoptr(GArray) tids = procfs_threads(process->pid);
    for (unsigned i = 0; i < tids->len; i++) {
        g_autofree char *status = procfs_read(g_array_index(tids, pid_t, i), "status");
        usage->voluntary_switches += MAX(procfs_number(status, "voluntary_ctxt_switches:"), 0);
        usage->involuntary_switches += MAX(procfs_number(status, "nonvoluntary_ctxt_switches:"), 0);
    }
}

void usage_store(const struct usage *first, const struct usage *last, struct profile_mpi *mpi)
{
    if (!first->known || !last->known)
        return;
    mpi->user_ns = last->user_ns - first->user_ns;
    mpi->system_ns = last->system_ns - first->system_ns;
    mpi->voluntary_switches = MAX(last->voluntary_switches - first->voluntary_switches, 0);
    mpi->involuntary_switches = MAX(last->involuntary_switches - first->involuntary_switches, 0);
    mpi->cpu = last->cpu;
}
