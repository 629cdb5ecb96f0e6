#include "base/clock.h"

#include <glib.h>

static int64_t namespace_offset_ns;

/* The file starts "monotonic SECONDS NANOSECONDS". A kernel without time namespaces has none. */
__attribute__((constructor)) static void read_namespace_offset(void)
{
    g_autofree char *text = NULL;
    if (!g_file_get_contents("/proc/self/timens_offsets", &text, NULL, NULL))
        return;
    char *rest = text + strcspn(text, " ");
    int64_t seconds = g_ascii_strtoll(rest, &rest, 10);
    namespace_offset_ns = seconds * NS_PER_SECOND + g_ascii_strtoll(rest, NULL, 10);
}

int64_t monotonic_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * NS_PER_SECOND + now.tv_nsec - namespace_offset_ns;
}
