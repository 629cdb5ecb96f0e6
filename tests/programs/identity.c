/* Says who it is, and becomes a copy of itself that the test has made setuid or the like. */
#include "scenario.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

ALLOCATION_SITE(before_exec, malloc(7001))
ALLOCATION_SITE(after_exec, malloc(7002))

/* It waits, so that the test can look at it. */
FRAME void describe(void)
{
    after_exec();
    say_number(getpid());
    await_test();
    say("done\n");
}

static char *const described[] = {"identity", "describe", NULL};

FRAME void by_execve(void)
{
    before_exec();
    CHECK(execve(arguments[0], described, described + 2) == 0);
}

FRAME void by_fexecve(void)
{
    before_exec();
    CHECK(fexecve(open(arguments[0], O_PATH | O_CLOEXEC), described, described + 2) == 0);
}

FRAME void by_execveat(void)
{
    before_exec();
    int folder = open(".", O_PATH);
    CHECK(chdir("/") == 0 && execveat(folder, arguments[0], described, described + 2, 0) == 0);
}

FRAME void by_syscall(void)
{
    before_exec();
    CHECK(syscall(SYS_execve, arguments[0], described, described + 2) == 0);
}

static void *exec_in_thread(void *unused)
{
    by_execve();
    return unused;
}

FRAME void by_thread(void)
{
    run_in_thread(exec_in_thread, NULL);
}

FRAME void by_spawn(void)
{
    pid_t pid;
    int status;
    CHECK(posix_spawn(&pid, arguments[0], NULL, NULL, described, described + 2) == 0);
    CHECK(waitpid(pid, &status, 0) == pid && status == 0);
    before_exec();
}

FRAME void by_fork(void)
{
    int status;
    if (fork() == 0)
        CHECK(execve(arguments[0], described, described + 2) == 0);
    CHECK(wait(&status) > 0 && status == 0);
    before_exec();
}

FRAME void forbids_debuggers(void)
{
    CHECK(prctl(PR_SET_DUMPABLE, 0) == 0);
    meet_test();
}

FRAME void invites_debuggers(void)
{
    CHECK(prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY) == 0);
    meet_test();
    before_exec();
}

static void *outlive_main(void *unused)
{
    meet_test();
    before_exec();
    return unused;
}

FRAME void main_thread_ends(void)
{
    start_thread(outlive_main, NULL);
    syscall(SYS_exit, 0);
}

SCENARIOS(SCENARIO(describe), SCENARIO(by_execve), SCENARIO(by_fexecve), SCENARIO(by_execveat),
          SCENARIO(by_syscall), SCENARIO(by_thread), SCENARIO(by_spawn), SCENARIO(by_fork),
          SCENARIO(forbids_debuggers), SCENARIO(invites_debuggers), SCENARIO(main_thread_ends))
