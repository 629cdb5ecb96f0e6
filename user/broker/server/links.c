#include "broker/server/links.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

int links_create_multi(const struct multi_link *link)
{
    /* bpf_attr's link_create.uprobe_multi, which libbpf wraps only from 1.3. */
    struct {
        uint32_t program, target, attach_type, link_flags;
        uint64_t path, offsets, reference_counters, cookies;
        uint32_t count, at_return, pid, padding;
    } attributes = {
        .program = link->program,
        .attach_type = ATTACH_TYPE_UPROBE_MULTI,
        .path = (uintptr_t)link->path,
        .offsets = (uintptr_t)link->offsets,
        .cookies = (uintptr_t)link->cookies,
        .count = link->count,
        .at_return = link->at_return,
        .pid = link->pid,
    };
    return (int)syscall(SYS_bpf, BPF_LINK_CREATE, &attributes, sizeof(attributes));
}

static int attach_to_event(int program, struct perf_event_attr *attributes, pid_t pid,
                           uint64_t cookie)
{
    attributes->size = sizeof(*attributes);
    int event = (int)syscall(SYS_perf_event_open, attributes, pid, -1, -1, PERF_FLAG_FD_CLOEXEC);
    if (event < 0)
        return -1;
    LIBBPF_OPTS(bpf_link_create_opts, options, .perf_event.bpf_cookie = cookie);
    int link = bpf_link_create(program, event, BPF_PERF_EVENT, &options);
    close(event); /* the link holds it */
    if (link >= 0)
        return link;
    errno = -link;
    return -1;
}

static int uprobe_event_type(void)
{
    char text[16];
    FILE *file = fopen("/sys/bus/event_source/devices/uprobe/type", "re");
    if (!file)
        return -1;
    int type = fgets(text, sizeof(text), file) ? (int)strtol(text, NULL, 10) : -1;
    fclose(file);
    return type;
}

int links_create_perf(const struct multi_link *link, uint32_t index)
{
    int type = uprobe_event_type();
    if (type < 0)
        return -1;
    struct perf_event_attr attributes = {
        .type = type,
        .config = link->at_return,
        .uprobe_path = (uintptr_t)link->path,
        .probe_offset = link->offsets[index],
    };
    return attach_to_event(link->program, &attributes, link->pid, link->cookies[index]);
}

int links_create_sampler(int program, pid_t tid, enum sample_source source, uint64_t period)
{
    bool faults = source == SAMPLE_PAGE_FAULTS;
    struct perf_event_attr attributes = {
        .type = PERF_TYPE_SOFTWARE,
        .config = faults ? PERF_COUNT_SW_PAGE_FAULTS : PERF_COUNT_SW_CPU_CLOCK,
        .sample_period = period,
        .exclude_kernel = !faults,
        .inherit = 1,
        .inherit_thread = 1,
    };
    return attach_to_event(program, &attributes, tid, 0);
}
