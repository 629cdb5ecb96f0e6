/* The formats of `memtrace report`. The caller checks the stream for write errors. */
#pragma once

#include "analysis/job.h"
#include "analysis/sites.h"

#include <stdio.h>

struct report_options {
    enum moment moment;      /* what call paths are ranked by */
    size_t top;              /* call paths in a list; 0 for the format's default */
    const GPtrArray *unread; /* why each of the job's other files is missing; may be NULL */
};

void report_text(FILE *out, const struct job *job, const struct report_options *options);
void report_json(FILE *out, const struct job *job, const struct report_options *options);
