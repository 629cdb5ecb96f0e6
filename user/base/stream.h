/* A stream for output. A regular file gets its new contents whole, or keeps the old ones. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdio.h>

typedef struct stream {
    FILE *file;
    char *path;  /* NULL for standard output */
    char *draft; /* what is renamed to `path` in the end; NULL if it is written in place */
} Stream;

/* `stream` must be zeroed. `path` is NULL for standard output. */
bool stream_open(struct stream *stream, const char *path, GError **error);

/* Closes it, reports any write that failed, and puts the file in place. */
bool stream_finish(struct stream *stream, GError **error);

/* Discards a file that was not finished. */
void stream_clear(struct stream *stream);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Stream, stream_clear)
