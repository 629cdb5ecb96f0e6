/*
 * Linked into the sanitized programs. The tests pass no variables on, and the broker has no stderr,
 * so the options are built in and reports go to files.
 */
#include <fcntl.h>
#include <sanitizer/asan_interface.h>
#include <sanitizer/lsan_interface.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

/* A launched command would inherit the core limit that ASan sets by default. */
const char *__asan_default_options(void)
{
    return "disable_coredump=0:print_stacktrace=1:allocator_may_return_null=1:log_path=" REPORTS
           "/report";
}

/* The leak check must read /proc and ptrace its own process, and is fatal where it cannot. */
int __lsan_is_turned_off(void)
{
    /* The broker asks for SIGCONT at its parent's end, which would undo the check's SIGSTOP. */
    prctl(PR_SET_PDEATHSIG, 0);
    char status[4096] = "";
    int fd = open("/proc/self/status", O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return 1;
    ssize_t size = read(fd, status, sizeof(status) - 1);
    close(fd);
    return size <= 0 || !strstr(status, "TracerPid:\t0\n") || prctl(PR_GET_DUMPABLE) != 1;
}
