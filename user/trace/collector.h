/*
 * All that the engine knows of a collector. A collector has one state for the run, and one for each
 * process. Every call comes on the tracing thread; times are those of the run.
 */
#pragma once

#include "stacks/stacks.h"
#include "trace/plan.h"
#include "trace/snapshot.h"

/* These stay valid until end(). `process` stays so until release(). */
struct collector_context {
    struct process *process;
    struct stacks *stacks;
    struct paths *paths;
};

struct collector {
    const char *name; /* in --collect, and the start of its BPF programs' names */
    enum record_family family;

    /* A BPF program to run after each so much of a thread's user time. Optional. */
    const char *timer_program;
    uint64_t timer_period_ns;

    /* Optional. */
    void *(*create)(void);
    void (*destroy)(void *run);
    /* Adds the groups of probes that it wants in an object. Once for each object. */
    void (*plan)(void *run, struct plan *plan);

    void *(*begin)(void *run, const struct collector_context *context);
    void (*record)(void *state, const struct record *record, int64_t time_ns);
    /* At every checkpoint and at the end, so it must leave the figures as they are. */
    void (*store)(void *state, struct snapshot *snapshot, struct profile_process *stored);
    void (*release)(void *state);

    /* All optional. */
    /* The process can be read: it has new objects, or is about to end, or some time has passed. */
    void (*inspect)(void *state, bool last);
    bool (*wants)(void *state, int condition);
    void (*resident_peak)(void *state);
    /* Records from before this time are missing. */
    void (*lost)(void *state, int64_t time_ns);
    /* No more records will come, so only what store() needs has to stay. */
    void (*end)(void *state);
};
