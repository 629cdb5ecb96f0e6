#include "process/container.h"

#include "process/procfs.h"

#define ID_DIGITS 64

int64_t container_inner_pid(pid_t pid)
{
    g_autofree char *status = procfs_read(pid, "status");
    char *line = status ? strstr(status, "\nNSpid:\t") : NULL;
    if (!line)
        return PROFILE_UNKNOWN;
    line += strlen("\nNSpid:\t");
    const char *last = strrchr(strsep(&line, "\n"), '\t');
    return last ? g_ascii_strtoll(last, NULL, 10) : PROFILE_UNKNOWN;
}

char *container_id(pid_t pid)
{
    g_autofree char *cgroups = procfs_read(pid, "cgroup");
    const char *found = NULL;
    for (const char *at = cgroups; at && *at;) {
        size_t digits = strspn(at, "0123456789abcdef");
        if (digits == ID_DIGITS)
            found = at; /* the innermost, where containers are nested */
        at += MAX(digits, 1);
    }
    return g_strndup(found, ID_DIGITS);
}
