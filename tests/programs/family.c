/* Every way to start a process, a thread or a library, each of which allocates at once. */
#include "scenario.h"

#include <dlfcn.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>

#define SELF "/proc/self/exe"

static char *const child_arguments[] = {"family", "child", NULL};
static char *const no_environment[] = {NULL};

FRAME void child(void)
{
    keep(malloc(4001));
}

FRAME void *in_parent(void)
{
    return keep(malloc(4002));
}

static void reap(pid_t pid)
{
    int status;
    CHECK(waitpid(pid, &status, 0) == pid && status == 0);
}

FRAME void by_fork(void)
{
    void *inherited = in_parent();
    pid_t pid = fork();
    if (pid == 0) {
        child();
        free(inherited);
        _exit(0);
    }
    reap(pid);
}

FRAME void by_vfork(void)
{
    pid_t pid = vfork(); /* NOLINT(clang-analyzer-security.insecureAPI.vfork) */
    if (pid == 0) {
        execve(SELF, child_arguments, no_environment);
        _exit(1);
    }
    reap(pid);
    keep(in_parent());
}

FRAME void by_posix_spawn(void)
{
    pid_t pid;
    CHECK(posix_spawn(&pid, SELF, NULL, NULL, child_arguments, no_environment) == 0);
    reap(pid);
    keep(in_parent());
}

static void *become_child(void *unused)
{
    CHECK(execve(SELF, child_arguments, no_environment) == 0);
    return unused;
}

FRAME void by_exec(void)
{
    become_child(in_parent());
}

FRAME void by_exec_in_thread(void)
{
    run_in_thread(become_child, in_parent());
}

FRAME void many_children(void)
{
    for (int i = 0; i < 200; i++) {
        if (i % 2)
            by_fork();
        else
            by_posix_spawn();
    }
}

static void *announce_and_allocate(void *unused)
{
    child();
    say_number(gettid());
    return unused;
}

FRAME void threads(void)
{
    for (int i = 0; i < 20; i++)
        run_in_thread(announce_and_allocate, NULL);
}

static void *allocate_after_meeting(void *unused)
{
    meet_test();
    child();
    return unused;
}

FRAME void old_and_new_thread(void)
{
    run_in_thread(allocate_after_meeting, NULL);
    run_in_thread(announce_and_allocate, NULL);
}

FRAME void load(void)
{
    void *library = dlopen(arguments[0], RTLD_NOW | RTLD_GLOBAL);
    CHECK(library != NULL);
    int (*run)(void) = dlsym(library, "run");
    CHECK(run && run() == 0);
}

/* The pauses let memtrace learn each library's rules, and name its stack. */
FRAME void load_in_turn(void)
{
    int (*first)(void) = NULL;
    for (int i = 0; arguments[i]; i++) {
        void *library = dlopen(arguments[i], RTLD_NOW);
        int (*run)(void) = dlsym(library, "run");
        first = first ? first : run;
        CHECK(library && run == first);
        for (int call = 0; call < 5; call++)
            CHECK(run() == 0 && usleep(30000) == 0);
        CHECK(dlclose(library) == 0);
    }
}

static void *outlive_main(void *main_thread)
{
    CHECK(pthread_join((pthread_t)main_thread, NULL) == 0);
    meet_test();
    load();
    return NULL;
}

FRAME void main_ends_first(void)
{
    start_thread(outlive_main, (void *)pthread_self());
    pthread_exit(NULL);
}

static void *block_signals_and_load(void *unused)
{
    sigset_t signals;
    sigfillset(&signals);
    pthread_sigmask(SIG_SETMASK, &signals, NULL);
    load();
    pthread_sigmask(SIG_SETMASK, NULL, &signals);
    CHECK(sigismember(&signals, SIGTRAP) && sigismember(&signals, SIGUSR1));
    return unused;
}

FRAME void load_with_signals_blocked(void)
{
    run_in_thread(block_signals_and_load, NULL);
}

FRAME void lasting_child(void)
{
    pid_t pid = fork();
    if (pid == 0) {
        say_number(getpid());
        await_test();
        child();
        _exit(0);
    }
    reap(pid);
}

SCENARIOS(SCENARIO(child), SCENARIO(by_fork), SCENARIO(by_vfork), SCENARIO(by_posix_spawn),
          SCENARIO(by_exec), SCENARIO(by_exec_in_thread), SCENARIO(many_children),
          SCENARIO(threads), SCENARIO(old_and_new_thread), SCENARIO(load),
          SCENARIO(load_with_signals_blocked), SCENARIO(lasting_child), SCENARIO(load_in_turn),
          SCENARIO(main_ends_first))
