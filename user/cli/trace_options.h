/* The command line of a trace. */
#pragma once

#include "trace/session.h"

#define TRACE_MAX_COLLECTORS FAMILY_COUNT

typedef struct trace_options {
    char **command; /* points into argv; NULL for an attach */
    GArray *pids;   /* pid_t */
    const struct collector *collectors[TRACE_MAX_COLLECTORS + 1];
    const char *output;  /* as typed; NULL for the default */
    int64_t duration_ns; /* 0 for no limit */
    int64_t interval_ns;
    uint32_t ring_bytes;
    enum attach_method method;
    bool follow;
    bool no_holds;
    bool no_source;
    bool quiet;
    bool help;
    bool version;
} TraceOptions;

extern const char trace_usage[];

bool trace_options_parse(TraceOptions *options, int argc, char **argv, GError **error);
void trace_options_clear(TraceOptions *options);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(TraceOptions, trace_options_clear)
