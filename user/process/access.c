#include "process/access.h"

#include "base/error.h"
#include "process/procfs.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/xattr.h>
#include <unistd.h>

int access_yama_scope(void)
{
    g_autofree char *text = NULL;
    g_file_get_contents("/proc/sys/kernel/yama/ptrace_scope", &text, NULL, NULL);
    return text ? (int)g_ascii_strtoll(text, NULL, 10) : 0;
}

static void explain_refusal(pid_t tid, const char *status, GError **error)
{
    /* This link takes all of ptrace's checks but Yama's. */
    g_autofree char *program = procfs_link(tid, "exe");
    int scope = program ? access_yama_scope() : 0;
    if (scope == 1)
        fail(error,
             "Yama lets you trace only what memtrace starts (kernel.yama.ptrace_scope is 1). "
             "Start the program with `memtrace -- COMMAND`, or use sudo");
    else if (scope)
        fail(error, "Yama lets no ordinary user trace (kernel.yama.ptrace_scope is %d). Use sudo",
             scope);
    else if (procfs_number(status, "Uid:") != getuid())
        fail(error, "it belongs to another user, so you have no privilege to trace it. Use sudo");
    else
        fail(error, "it has privilege of its own, or forbids debuggers, so you may not trace it. "
                    "Use sudo");
}

int access_open_memory(pid_t pid, pid_t *tid, GError **error)
{
    g_autoptr(GArray) tids = procfs_threads(pid);
    /* The main thread stands for a list that could not be read. */
    g_array_append_val(tids, pid);
    for (unsigned i = 0; i < tids->len; i++) {
        *tid = g_array_index(tids, pid_t, i);
        g_autofree char *path = g_strdup_printf("/proc/%d/task/%d/mem", pid, *tid);
        int fd = open(path, O_RDONLY | O_CLOEXEC);
        if (fd >= 0)
            return fd;
        if (errno != EACCES && errno != EPERM && errno != ENOENT && errno != ESRCH) {
            fail_errno(error, errno, "cannot open %s", path);
            return -1;
        }
        /* The file of a thread that has ended is root's. */
        g_autofree char *status = procfs_read(*tid, "status");
        if (procfs_number(status, "VmSize:") != PROFILE_UNKNOWN) {
            explain_refusal(*tid, status, error);
            return -1;
        }
    }
    g_set_error_literal(error, MEMTRACE_ERROR, ESRCH, "the process has ended");
    return -1;
}

static char *read_path(pid_t tid, uint64_t address)
{
    g_autofree char *memory = g_strdup_printf("/proc/%d/mem", tid);
    char *path = g_malloc0(PATH_MAX + 1);
    int fd = address ? open(memory, O_RDONLY | O_CLOEXEC) : -1;
    if (fd >= 0) {
        /* Unlike process_vm_readv, this gives what there is before a page that is not mapped. */
        if (pread(fd, path, PATH_MAX, (off_t)address) < 0)
            *path = '\0';
        close(fd);
    }
    return path;
}

static bool gives_privilege(const char *file)
{
    struct stat status;
    struct statvfs system;
    if (stat(file, &status) != 0 || !S_ISREG(status.st_mode))
        return false;
    const mode_t set_group = S_ISGID | S_IXGRP;
    return ((status.st_mode & S_ISUID && status.st_uid != getuid()) ||
            ((status.st_mode & set_group) == set_group && status.st_gid != getgid()) ||
            getxattr(file, "security.capability", NULL, 0) > 0) &&
           access(file, X_OK) == 0 && statvfs(file, &system) == 0 && !(system.f_flag & ST_NOSUID);
}

char *access_privileged_program(pid_t tid, int folder, uint64_t path)
{
    g_autofree char *name = read_path(tid, path);
    g_autofree char *base = *name == '/'  ? g_strdup("root")
                            : folder >= 0 ? g_strdup_printf("fd/%d", folder)
                                          : g_strdup("cwd");
    g_autofree char *file = g_strdup_printf("/proc/%d/%s%s%s", tid, base, *name ? "/" : "", name);
    if (!gives_privilege(file))
        return NULL;
    return *name ? g_steal_pointer(&name) : procfs_link(tid, base);
}
