/* Targets that would notice a tracer which disturbs signals, and targets that end badly. */
#include "scenario.h"

#include <signal.h>
#include <sys/epoll.h>
#include <sys/resource.h>

static void report_signal(int number)
{
    say_number(number);
}

FRAME void report_signals(void)
{
    static const int caught[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};
    struct sigaction action = {.sa_handler = report_signal, .sa_flags = SA_RESTART};
    for (size_t i = 0; i < sizeof(caught) / sizeof(*caught); i++)
        CHECK(sigaction(caught[i], &action, NULL) == 0);
    meet_test();
}

/* SIGCHLD is ignored by default, so it interrupts nothing unless the process is ptraced. */
FRAME void child_ends_during_epoll(void)
{
    int poller = epoll_create1(0);
    if (fork() == 0) {
        usleep(100000);
        _exit(0);
    }
    struct epoll_event event;
    CHECK(epoll_wait(poller, &event, 1, 600) == 0);
}

FRAME void crash(void)
{
    setrlimit(RLIMIT_CORE, &(struct rlimit){0});
    keep(malloc(6001));
    *(volatile char *)keep(NULL) = 0;
}

FRAME void killed(void)
{
    keep(malloc(6001));
    raise(SIGKILL);
}

SCENARIOS(SCENARIO(report_signals), SCENARIO(child_ends_during_epoll), SCENARIO(crash),
          SCENARIO(killed))
