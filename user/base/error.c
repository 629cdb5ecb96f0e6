#include "base/error.h"

bool fail(GError **error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_propagate_error(error, g_error_new_valist(MEMTRACE_ERROR, 0, format, arguments));
    va_end(arguments);
    return false;
}

bool fail_errno(GError **error, int code, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *what = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_set_error(error, MEMTRACE_ERROR, code, "%s: %s", what, g_strerror(code));
    return false;
}
