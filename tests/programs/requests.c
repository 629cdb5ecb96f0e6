/* Asks the broker for what memtrace never would, and prints "granted" or the refusal. */
#include "broker/client.h"
#include "scenario.h"

#include <fcntl.h>
#include <sys/syscall.h>

#define KEY 1

static GError *error;

static struct broker *start(void)
{
    struct start_settings settings = {
        .collectors = "heap,sharing", .ring_bytes = 1 << 16, .rule_bucket_count = 1 << 10};
    struct broker_maps maps;
    struct broker *broker = broker_start(&settings, &maps, &error);
    CHECK(broker && broker_lends(broker));
    return broker;
}

static void tell(bool granted)
{
    puts(granted ? "granted" : error->message);
    g_clear_error(&error);
}

static bool add(struct broker *broker, pid_t pid, pid_t shown, int flags)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/task/%d/mem", shown, shown);
    struct access_proof proof = {shown, open(path, flags)};
    return broker_add_target(broker, KEY, (int)syscall(SYS_pidfd_open, pid, 0), proof, &error);
}

static bool probe(struct broker *broker, const char *program, int file)
{
    g_autoptr(GArray) probes = g_array_new(false, true, sizeof(struct wire_probe));
    uint32_t group;
    return broker_place_probes(broker, KEY, program, file, g_array_set_size(probes, 1), &group,
                               &error);
}

/* Each way to name the process in the argument. */
FRAME void process(void)
{
    struct broker *broker = start();
    pid_t pid = atoi(arguments[0]);
    tell(add(broker, pid, pid, O_RDONLY));
    tell(add(broker, pid, pid, O_PATH));
    tell(add(broker, pid, getpid(), O_RDONLY));
    tell(probe(broker, "heap_enter", open("/proc/self/exe", O_RDONLY)));
}

/* The thread in the argument, as if it were one of this process's. */
FRAME void thread(void)
{
    struct broker *broker = start();
    pid_t tid = atoi(arguments[0]);
    CHECK(add(broker, getpid(), getpid(), O_RDONLY));
    struct sampler timer = {"sharing_timer", SAMPLE_USER_TIME, 1000000};
    tell(broker_start_sampler(broker, KEY, timer, tid, &error));
    tell(broker_move_probes(broker, KEY, tid, &error));
}

FRAME void maps(void)
{
    struct broker *broker = start();
    for (char **name = arguments; *name; name++)
        tell(broker_open_map(broker, *name, &error) >= 0);
}

FRAME void probes(void)
{
    struct broker *broker = start();
    CHECK(add(broker, getpid(), getpid(), O_RDONLY));
    tell(probe(broker, "heap_enter", open("/proc/self/exe", O_PATH)));
    tell(probe(broker, "heap_enter", open("/dev/null", O_RDONLY)));
    tell(probe(broker, "engine_exec", open("/proc/self/exe", O_RDONLY)));
    tell(probe(broker, "no_such_program", open("/proc/self/exe", O_RDONLY)));
}

SCENARIOS(SCENARIO(process), SCENARIO(thread), SCENARIO(maps), SCENARIO(probes))
