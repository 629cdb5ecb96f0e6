/* Sizes, counts and times as people read and type them. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* Returned by value, so that `units_bytes(n).text` can be an argument of printf. */
struct units_text {
    char text[32];
};

struct units_text units_bytes(int64_t bytes); /* "512 B", "1.5 MiB" */
struct units_text units_count(int64_t count); /* "1,234,567" */
struct units_text units_duration(int64_t ns); /* "850 us", "1.25 s", "3 min 20 s" */

/* "42%". A part that is neither nothing nor all is never "0%" or "100%". */
struct units_text units_percent(int64_t part, int64_t whole);

/* "30s", "1.5 min", "250ms", "2h"; a bare number is seconds. Zero is refused. */
bool units_parse_duration(const char *text, int64_t *ns, GError **error);

/* "512", "64K", "1.5 MiB", "2g". Every unit is a power of 1024. */
bool units_parse_bytes(const char *text, int64_t *bytes, GError **error);
