/* What libFuzzer calls, and how its input becomes a file or a string. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static inline int fuzz_descriptor(const void *data, size_t size)
{
    int fd = memfd_create("input", MFD_CLOEXEC);
    g_assert_cmpint(write(fd, data, size), ==, size);
    return fd;
}

/* The file has these bytes until the next call. */
static inline const char *fuzz_path(const void *data, size_t size)
{
    static int fd = -1;
    static char path[32];
    if (fd >= 0)
        close(fd);
    fd = fuzz_descriptor(data, size);
    snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
    return path;
}

/* Unlike g_strndup(), it keeps what follows a zero byte. */
static inline char *fuzz_text(const uint8_t *data, size_t size)
{
    return g_string_free(g_string_new_len((const char *)data, (gssize)size), false);
}

/* A parser either succeeds, or says why not. */
static inline bool fuzz_explained(bool succeeded, GError **error)
{
    g_assert_true(succeeded ? !*error : *error && *(*error)->message);
    g_clear_error(error);
    return succeeded;
}
