/*
 * Errors travel upward as a GError whose message names the thing, the cause and the next step.
 * Both functions return false, so that a caller can write `return fail(error, ...)`.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* The error's code is an errno value, or 0 where none fits. */
#define MEMTRACE_ERROR g_quark_from_static_string("memtrace")

bool fail(GError **error, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Appends ": " and the text of `code`, an errno value. */
bool fail_errno(GError **error, int code, const char *format, ...) G_GNUC_PRINTF(3, 4);
