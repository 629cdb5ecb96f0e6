#include "broker/locate.h"

#include "base/installation.h"

#include <grp.h>
#include <linux/capability.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/xattr.h>
#include <unistd.h>

#define NAME "memtrace-broker"

static bool has_capabilities(const char *path)
{
    return getxattr(path, "security.capability", NULL, 0) > 0;
}

/* As root's do, and those of a service with AmbientCapabilities=. */
static bool children_have_privilege(void)
{
    return geteuid() == 0 || prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_IS_SET, CAP_BPF, 0, 0) > 0 ||
           prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_IS_SET, CAP_SYS_ADMIN, 0, 0) > 0;
}

char *broker_locate(GError **error)
{
    static const char *const of_site[] = {"/usr/local/libexec/memtrace/" NAME,
                                          "/usr/libexec/memtrace/" NAME};
    const char *chosen = g_getenv("MEMTRACE_BROKER");
    if (chosen && *chosen)
        return g_canonicalize_filename(chosen, NULL);
    g_autofree char *own = installation_find(NAME, NULL);
    if (own && (children_have_privilege() || has_capabilities(own)))
        return g_steal_pointer(&own);
    for (size_t i = 0; i < G_N_ELEMENTS(of_site); i++)
        if (has_capabilities(of_site[i]))
            return g_strdup(of_site[i]);
    return installation_find(NAME, error);
}

static char *advise_on_group(const char *path, gid_t gid)
{
    const struct group *group = getgrgid(gid);
    g_autofree char *name = group ? g_strdup(group->gr_name) : g_strdup_printf("%u", gid);
    return g_strdup_printf("%s is for members of the group %s. Have an administrator add you "
                           "(`sudo usermod -aG %s USER`), and log in again",
                           path, name, name);
}

/* Why the kernel does not give a program its file's capabilities, or NULL. */
static const char *find_obstacle(const char *path)
{
    struct statvfs system;
    if (prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0) > 0)
        return "this session has no_new_privs set, as in Apptainer or under systemd's "
               "NoNewPrivileges=. Start memtrace outside it";
    if (statvfs(path, &system) == 0 && system.f_flag & ST_NOSUID)
        return "its file system is mounted nosuid. Install it on another";
    if (prctl(PR_CAPBSET_READ, CAP_BPF, 0, 0, 0) == 0 ||
        prctl(PR_CAPBSET_READ, CAP_PERFMON, 0, 0, 0) == 0)
        return "this session's bounding set lacks them, as in a container. Give it CAP_BPF, "
               "CAP_PERFMON and CAP_SYS_ADMIN";
    g_autofree char *status = NULL;
    if (g_file_get_contents("/proc/self/status", &status, NULL, NULL) &&
        !strstr(status, "\nTracerPid:\t0\n"))
        return "memtrace itself runs under a debugger or strace. Start it alone";
    return NULL;
}

char *broker_advise_on_privilege(const char *path)
{
    struct stat status;
    if (geteuid() == 0)
        return g_strdup("This root lacks them: use sudo on the host, or a privileged container");
    if (stat(path, &status) == 0 && status.st_mode & S_IXGRP && access(path, X_OK) != 0 &&
        !group_member(status.st_gid))
        return advise_on_group(path, status.st_gid);
    if (!has_capabilities(path))
        return g_strdup("Run memtrace with sudo, or have an administrator run `sudo make "
                        "install-broker` and add you to the group memtrace");
    const char *obstacle = find_obstacle(path);
    if (obstacle)
        return g_strdup_printf("%s cannot use its capabilities, because %s", path, obstacle);
    return g_strdup_printf(
        "Have an administrator run `sudo setcap cap_bpf,cap_perfmon,cap_sys_admin=p %s`", path);
}
