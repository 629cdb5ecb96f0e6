#include "broker/server/targets.h"

#include "broker/server/caller.h"
#include "broker/server/links.h"
#include "broker/server/refuse.h"
#include "shared.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Threads of one target that are watched at one time. */
#define MAX_WATCHED_THREADS 1024

struct group {
    uint32_t id;
    char program[sizeof(((struct request *)0)->name)];
    int file; /* kept for sweeps and moves; -1 for a sampler */
    bool watches;
    uint32_t probe_count;
    uint32_t link_count;
    uint64_t *offsets;
    uint64_t *cookies;
    int *links;
    LIST_ENTRY(group) entry;
};

struct target {
    pid_t pid;    /* 0 in a free slot */
    pid_t anchor; /* the thread that its uprobes are tied to */
    int pidfd;
    struct guard *guard;
    struct target_entry entry;
    LIST_HEAD(, group) groups;
};

struct targets {
    struct programs *programs;
    enum attach_method method;
    struct closer *closer;
    uint32_t last_id;      /* of armings and groups */
    bool watchpoints_fire; /* false until that is seen */
    struct target slots[SLOT_COUNT];
};

struct targets *targets_new(struct programs *programs, enum attach_method method,
                            struct closer *closer)
{
    struct targets *targets = calloc(1, sizeof(*targets));
    if (targets) {
        targets->programs = programs;
        targets->method = method;
        targets->closer = closer;
    }
    return targets;
}

/* Until then its pid cannot have passed to another process. */
static bool has_exited(const struct target *target)
{
    struct pollfd exit = {target->pidfd, POLLIN, 0};
    return poll(&exit, 1, 0) != 0;
}

/* Sets errno if there is none. */
static pid_t pid_of(int pidfd)
{
    char path[48], line[64];
    snprintf(path, sizeof(path), "/proc/self/fdinfo/%d", pidfd);
    FILE *info = fopen(path, "re");
    if (!info)
        return -1;
    pid_t pid = -1;
    while (fgets(line, sizeof(line), info))
        if (strncmp(line, "Pid:", 4) == 0)
            pid = (pid_t)strtol(line + 4, NULL, 10);
    fclose(info);
    errno = ESRCH;
    return pid;
}

static struct group *add_group(struct targets *targets, struct target *target, uint32_t count)
{
    struct group *group = calloc(1, sizeof(*group) + count * (2 * sizeof(uint64_t) + sizeof(int)));
    if (!group)
        return NULL;
    group->id = ++targets->last_id;
    group->file = -1;
    group->offsets = (uint64_t *)(group + 1);
    group->cookies = group->offsets + count;
    group->links = (int *)(group->cookies + count);
    LIST_INSERT_HEAD(&target->groups, group, entry);
    return group;
}

static void remove_group(struct targets *targets, const struct target *target, struct group *group,
                         bool harmless)
{
    for (uint32_t i = 0; i < group->link_count; i++) {
        /* A watchpoint closes quickly, and the next request may need its debug register. */
        if (group->watches)
            close(group->links[i]);
        else
            closer_add(targets->closer, group->links[i], target->guard, harmless);
    }
    if (group->file >= 0)
        close(group->file);
    LIST_REMOVE(group, entry);
    free(group);
}

/* A process takes its own entry out as it exits or gains privilege, and its pid may pass on. */
static bool is_listed(const struct targets *targets, const struct target *target)
{
    struct target_entry entry;
    return bpf_map_lookup_elem(programs_target_map(targets->programs), &target->pid, &entry) == 0 &&
           entry.key == target->entry.key;
}

static void forget(struct targets *targets, struct target *target, bool harmless)
{
    if (is_listed(targets, target))
        bpf_map_delete_elem(programs_target_map(targets->programs), &target->pid);
    else
        harmless = true;
    for (struct group *group = LIST_FIRST(&target->groups), *next; group; group = next) {
        next = LIST_NEXT(group, entry);
        remove_group(targets, target, group, harmless);
    }
    close(target->pidfd);
    guard_release(target->guard);
    target->pid = 0;
}

static void release(struct targets *targets, struct target *target)
{
    struct guard *guard = target->guard;
    guard_hold(guard);
    forget(targets, target, false);
    closer_hurry(targets->closer, guard);
    guard_release(guard);
}

void targets_free(struct targets *targets)
{
    for (size_t i = 0; i < SLOT_COUNT; i++)
        if (targets->slots[i].pid)
            forget(targets, &targets->slots[i], false);
    free(targets);
}

/*
 * The entry is made before the check and armed after it. An exit or a gain of privilege in between
 * takes it out, so what is armed is what was checked.
 */
static bool admit(const struct targets *targets, const struct target *target, pid_t tid, int memory,
                  struct reply *reply)
{
    int map = programs_target_map(targets->programs);
    struct target_entry unarmed = {.key = target->entry.key};
    if (bpf_map_update_elem(map, &target->pid, &unarmed, BPF_ANY) < 0)
        return refuse_errno(reply, "cannot add the process");
    return caller_may_trace(target->pid, tid, memory, reply) &&
           ((!has_exited(target) &&
             bpf_map_update_elem(map, &target->pid, &target->entry, BPF_EXIST) == 0) ||
            refuse(reply, ESRCH, "the process has ended"));
}

static bool add_target(struct targets *targets, const struct request *request,
                       const struct wire_fds *fds, struct reply *reply)
{
    struct target added = {.pid = pid_of(fds->fds[0]), .entry = {request->key, ++targets->last_id}};
    added.anchor = added.pid;
    added.pidfd = added.pid > 0 ? fcntl(fds->fds[0], F_DUPFD_CLOEXEC, 0) : -1;
    if (added.pidfd < 0)
        return refuse_errno(reply, "cannot hold the process");
    added.guard = guard_new(programs_probed_map(targets->programs), added.pid);
    if (!added.guard) {
        close(added.pidfd);
        return refuse(reply, ENOMEM, "the broker is out of memory");
    }
    struct target *target = &targets->slots[KEY_SLOT(request->key)];
    if (target->pid)
        forget(targets, target, true);
    *target = added;
    if (admit(targets, target, request->tid, fds->fds[1], reply))
        return true;
    forget(targets, target, true);
    return false;
}

struct fd_path {
    char text[32];
};

static struct fd_path path_of(int fd)
{
    struct fd_path path;
    snprintf(path.text, sizeof(path.text), "/proc/self/fd/%d", fd);
    return path;
}

static bool keep_link(struct group *group, int link)
{
    if (link >= 0)
        group->links[group->link_count++] = link;
    return link >= 0;
}

/* uprobe_multi takes only a main thread, and is silent once that has ended. */
static enum attach_method method_for(const struct targets *targets, const struct target *target)
{
    return target->anchor == target->pid ? targets->method : ATTACH_PERF;
}

static bool is_thread_of(const struct target *target, pid_t tid)
{
    /* Signal 0 is not sent. */
    return syscall(SYS_tgkill, target->pid, tid, 0) == 0 || errno == EPERM;
}

/*
 * In this order, since engine_exec takes the entry out and then looks for the guard: either it
 * finds the guard, or no probe is placed. Sets errno on failure.
 */
static bool may_probe(const struct targets *targets, const struct target *target)
{
    errno = ESRCH;
    if (!is_listed(targets, target) || !guard_raise(target->guard))
        return false;
    bool present = is_listed(targets, target) && is_thread_of(target, target->anchor);
    errno = ESRCH;
    return present;
}

/* The kernel takes a bare pid, which is therefore checked before and after. Sets errno on failure.
 */
static bool link_probes(struct targets *targets, const struct target *target, struct group *group)
{
    enum attach_method method = method_for(targets, target);
    enum program_kind kind = PROGRAM_SAMPLER;
    int program = programs_find(targets->programs, group->program, method, &kind);
    if (program < 0 || kind == PROGRAM_SAMPLER) {
        errno = EINVAL;
        return false;
    }
    for (uint32_t i = 0; i < group->probe_count; i++)
        group->cookies[i] = (uint64_t)target->entry.arming << 32 | (uint32_t)group->cookies[i];
    struct fd_path path = path_of(group->file);
    struct multi_link link = {
        program,        target->anchor, path.text, kind == PROGRAM_RETURN_PROBE, group->probe_count,
        group->offsets, group->cookies};
    bool linked = may_probe(targets, target);
    if (method == ATTACH_MULTI)
        linked = linked && keep_link(group, links_create_multi(&link));
    for (uint32_t i = 0; linked && method == ATTACH_PERF && i < link.count; i++)
        linked = keep_link(group, links_create_perf(&link, i));
    return linked && may_probe(targets, target);
}

static bool place_probes(struct targets *targets, const struct target *target,
                         const struct request *request, int file, struct group *group)
{
    memcpy(group->program, request->name, sizeof(group->program));
    group->probe_count = request->probe_count;
    for (uint32_t i = 0; i < request->probe_count; i++) {
        group->offsets[i] = request->probes[i].file_offset;
        group->cookies[i] = request->probes[i].cookie;
    }
    if (!caller_has_read(file)) {
        errno = EBADF;
        return false;
    }
    group->file = fcntl(file, F_DUPFD_CLOEXEC, 0);
    return group->file >= 0 && link_probes(targets, target, group);
}

static bool link_sampler(int program, const struct request *request, struct group *group)
{
    struct perf_event_attr events[PMU_MAX_EVENTS];
    int count = links_sampler_events(request->source, request->period, events);
    errno = ENODEV;
    for (int i = 0; i < count; i++)
        if (!keep_link(group, links_create_sampler(program, request->tid, events[i])))
            return false;
    return count > 0;
}

static unsigned watched_threads(const struct target *target)
{
    unsigned count = 0;
    const struct group *group;
    LIST_FOREACH (group, &target->groups, entry)
        count += group->watches;
    return count;
}

/* As many as there are debug registers for. */
static bool link_watchpoints(int program, const struct target *target,
                             const struct request *request, struct group *group)
{
    group->watches = true;
    errno = E2BIG;
    if (request->watch.count > WIRE_MAX_WATCHPOINTS ||
        watched_threads(target) > MAX_WATCHED_THREADS)
        return false;
    for (uint32_t i = 0; i < request->watch.count; i++)
        if (!keep_link(group,
                       links_create_watchpoint(program, request->tid, request->watch.points[i])))
            break;
    return group->link_count > 0;
}

/* The thread is checked again afterwards, in case its id has passed to another process's. */
static bool link_to_thread(struct targets *targets, const struct target *target,
                           const struct request *request, struct group *group)
{
    enum program_kind kind = PROGRAM_UPROBE;
    int program = programs_find(targets->programs, request->name, targets->method, &kind);
    errno = EINVAL;
    return kind == PROGRAM_SAMPLER && is_thread_of(target, request->tid) &&
           (request->type == REQUEST_WATCH ? link_watchpoints(program, target, request, group)
                                           : link_sampler(program, request, group)) &&
           is_thread_of(target, request->tid);
}

_Static_assert(PMU_MAX_EVENTS <= WIRE_MAX_WATCHPOINTS, "a thread's group has room for either");

static bool arm_group(struct targets *targets, struct target *target, const struct request *request,
                      int file, struct reply *reply)
{
    if (has_exited(target))
        return refuse(reply, ESRCH, "the process has ended");
    bool probes = request->type == REQUEST_PROBES;
    struct group *group =
        add_group(targets, target, probes ? request->probe_count + 1 : WIRE_MAX_WATCHPOINTS);
    if (!group)
        return refuse_errno(reply, "the broker is out of memory");
    reply->group = group->id;
    if (probes ? place_probes(targets, target, request, file, group)
               : link_to_thread(targets, target, request, group)) {
        reply->links = group->link_count;
        return true;
    }
    refuse_errno(reply, probes                           ? "the kernel refuses the probes"
                        : request->type == REQUEST_WATCH ? "the kernel refuses a watchpoint"
                                                         : "the kernel refuses a sampler");
    remove_group(targets, target, group, false);
    return false;
}

/* The new links count from when the map names their arming, and the old ones until then. */
static bool move_probes(struct targets *targets, struct target *target, pid_t tid,
                        struct reply *reply)
{
    if (has_exited(target) || !is_thread_of(target, tid))
        return refuse(reply, ESRCH, "the thread has ended");
    target->anchor = tid;
    target->entry.arming = ++targets->last_id;
    struct group *group;
    size_t count = 1;
    LIST_FOREACH (group, &target->groups, entry)
        count += group->link_count;
    int *retired = calloc(count, sizeof(int));
    if (!retired)
        return refuse_errno(reply, "the broker is out of memory");
    count = 0;
    LIST_FOREACH (group, &target->groups, entry) {
        if (group->file < 0)
            continue;
        while (group->link_count)
            retired[count++] = group->links[--group->link_count];
        if (!link_probes(targets, target, group))
            refuse_errno(reply, "the kernel refuses the probes");
    }
    if (is_listed(targets, target))
        bpf_map_update_elem(programs_target_map(targets->programs), &target->pid, &target->entry,
                            BPF_EXIST);
    while (count)
        closer_add(targets->closer, retired[--count], target->guard, true);
    free(retired);
    return !reply->error;
}

/*
 * A forked child inherits its parent's breakpoints. perf uprobes clear them by themselves, but
 * uprobe_multi does so only as a link closes, in every process that no other link is for. The link
 * is for the target: for the broker it would put the caller's breakpoints into the broker's code.
 */
static void sweep(struct targets *targets, const struct target *target)
{
    enum program_kind kind;
    int program = programs_find(targets->programs, "engine_nothing", targets->method, &kind);
    const struct group *group;
    LIST_FOREACH (group, &target->groups, entry) {
        if (targets->method != ATTACH_MULTI || group->file < 0 || !may_probe(targets, target))
            continue;
        struct fd_path path = path_of(group->file);
        int link = links_create_multi(&(struct multi_link){
            .program = program,
            .pid = target->pid,
            .path = path.text,
            .count = group->probe_count,
            .offsets = group->offsets,
        });
        if (link >= 0)
            closer_add(targets->closer, link, target->guard, false);
    }
}

static bool remove_by_id(struct targets *targets, struct target *target, uint32_t id,
                         struct reply *reply)
{
    struct group *group;
    LIST_FOREACH (group, &target->groups, entry) {
        if (group->id == id) {
            remove_group(targets, target, group, false);
            return true;
        }
    }
    return refuse(reply, ENOENT, "the broker has no such group of probes");
}

bool targets_serve(struct targets *targets, const struct request *request,
                   const struct wire_fds *fds, struct reply *reply)
{
    int fd = fds->fds[0];
    if (request->type == REQUEST_ADD)
        return add_target(targets, request, fds, reply);
    struct target *target = &targets->slots[KEY_SLOT(request->key)];
    if (!target->pid || target->entry.key != request->key)
        return refuse(reply, ESRCH, "the process is not traced");
    switch (request->type) {
    case REQUEST_WATCH:
        targets->watchpoints_fire = targets->watchpoints_fire || links_watchpoints_fire();
        return targets->watchpoints_fire
                   ? arm_group(targets, target, request, fd, reply)
                   : refuse(reply, ENODEV, "this machine has no working hardware watchpoints");
    case REQUEST_PROBES:
    case REQUEST_SAMPLER:
        return arm_group(targets, target, request, fd, reply);
    case REQUEST_MOVE:
        return move_probes(targets, target, request->tid, reply);
    case REQUEST_REMOVE:
        return remove_by_id(targets, target, request->group, reply);
    case REQUEST_SWEEP:
        sweep(targets, target);
        return true;
    case REQUEST_DROP:
        forget(targets, target, false);
        return true;
    case REQUEST_RELEASE:
        release(targets, target);
        return true;
    default:
        return refuse(reply, EINVAL, "the broker knows no such request");
    }
}
