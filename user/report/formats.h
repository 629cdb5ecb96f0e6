/* The formats of `memtrace report`, by name. */
#pragma once

#include "report/report.h"

/* Exactly one of the first three functions is set. The caller checks a stream for write errors. */
struct report_format {
    const char *name;      /* NULL ends the table */
    const char *extension; /* of its file, without the dot; NULL if it writes several */
    const char *summary;   /* for --help */
    bool binary;           /* it is never written to a terminal */
    void (*print)(FILE *out, const struct job *job, const struct report_options *options);
    bool (*write)(FILE *out, const struct job *job, const struct report_options *options,
                  GError **error);
    /* The directory exists. */
    bool (*write_files)(const char *directory, const struct job *job,
                        const struct report_options *options, GError **error);
    /* For --cluster; NULL if the format cannot show clusters. */
    void (*print_clusters)(FILE *out, const struct job *job, const struct report_options *options);
};

/* The first is the default. */
extern const struct report_format report_formats[];

/* Adds the formats of a list such as "text, JSON" to `formats`, each of them once. */
bool formats_parse(const char *list, GPtrArray *formats, GError **error);

/* The format that the extension of `path` stands for, or else the default. `path` may be NULL. */
const struct report_format *format_for_path(const char *path);
