#include "report/report.h"

void report_remark(const struct report_options *options, const char *format, ...)
{
    if (!options->remarks)
        return;
    va_list arguments;
    va_start(arguments, format);
    g_ptr_array_add(options->remarks, g_strdup_vprintf(format, arguments));
    va_end(arguments);
}
