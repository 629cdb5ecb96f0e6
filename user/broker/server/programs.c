#include "broker/server/programs.h"

#include "broker/server/links.h"
#include "broker/server/refuse.h"
#include "types.h"

#include "programs.skel.h"

#include <bpf/bpf.h>
#include <stdio.h>

static bool starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

/* A program's name starts with its collector's and an underscore. */
static bool is_wanted(const char *program, const char *collectors)
{
    char list[96], name[32];
    snprintf(list, sizeof(list), ",engine,%s,", collectors);
    snprintf(name, sizeof(name), ",%.*s,", (int)strcspn(program, "_"), program);
    return strstr(list, name);
}

static void configure(struct programs *programs, const struct start_settings *settings)
{
    programs->rodata->ring_bytes = settings->ring_bytes;
    programs->rodata->rule_bucket_count = settings->rule_bucket_count;
    bpf_map__set_max_entries(programs->maps.ring, settings->ring_bytes);
    bpf_map__set_max_entries(programs->maps.rules, settings->rule_bucket_count);

    struct bpf_program *program;
    bpf_object__for_each_program(program, programs->obj)
    {
        bpf_program__set_autoload(program,
                                  is_wanted(bpf_program__name(program), settings->collectors));
        if (settings->method == ATTACH_MULTI && bpf_program__type(program) == BPF_PROG_TYPE_KPROBE)
            bpf_program__set_expected_attach_type(program, ATTACH_TYPE_UPROBE_MULTI);
    }
}

/* libbpf's print callback takes no argument of ours, so its first complaint is kept here. */
static char complaint[200];

__attribute__((format(printf, 2, 0))) static int keep_complaint(enum libbpf_print_level level,
                                                                const char *format, va_list values)
{
    if (level == LIBBPF_WARN && !complaint[0]) {
        vsnprintf(complaint, sizeof(complaint), format, values);
        complaint[strcspn(complaint, "\n")] = '\0';
    }
    return 0;
}

struct programs *programs_start(const struct start_settings *settings, struct reply *reply)
{
    libbpf_set_print(keep_complaint);
    struct programs *programs = programs__open();
    if (!programs) {
        refuse_errno(reply, "cannot open the built-in BPF programs");
        return NULL;
    }
    configure(programs, settings);
    LIBBPF_OPTS(bpf_test_run_opts, once);
    int result = programs__load(programs);
    if (!result)
        result =
            bpf_prog_test_run_opts(bpf_program__fd(programs->progs.engine_find_namespace), &once);
    if (!result)
        result = programs__attach(programs);
    if (!result)
        return programs;
    refuse(reply, -result,
           "the kernel refuses memtrace's BPF programs: %s (%s). memtrace needs Linux 6.1 or later "
           "with uprobes, and not in lockdown",
           strerror(-result), complaint);
    programs__destroy(programs);
    return NULL;
}

void programs_stop(struct programs *programs)
{
    programs__destroy(programs);
}

struct wire_fds programs_public_maps(const struct programs *programs)
{
    return (struct wire_fds){3,
                             {bpf_map__fd(programs->maps.ring), bpf_map__fd(programs->maps.shared),
                              bpf_map__fd(programs->maps.rules)}};
}

int programs_target_map(const struct programs *programs)
{
    return bpf_map__fd(programs->maps.targets);
}

int programs_find(const struct programs *programs, const char *name, enum program_kind *kind)
{
    const struct bpf_program *program = bpf_object__find_program_by_name(programs->obj, name);
    if (!program || !bpf_program__autoload(program))
        return -1;
    const char *section = bpf_program__section_name(program);
    if (starts_with(section, "uprobe"))
        *kind = PROGRAM_UPROBE;
    else if (starts_with(section, "uretprobe"))
        *kind = PROGRAM_RETURN_PROBE;
    else if (starts_with(section, "perf_event"))
        *kind = PROGRAM_TIMER;
    else
        return -1;
    return bpf_program__fd(program);
}
