/* Runs a report format into a string. */
#pragma once

#include "report/report.h"

typedef void report_writer(FILE *out, const struct job *job, const struct report_options *options);

static inline char *capture_report(report_writer *write, const struct profile *profile,
                                   struct report_options options)
{
    char *text = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&text, &size);
    g_autoptr(Job) job = job_new(profile, JOB_EVERYTHING);
    write(out, job, &options);
    if (fclose(out) != 0)
        g_error("cannot capture the report");
    return text;
}
