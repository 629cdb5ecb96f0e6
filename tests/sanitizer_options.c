/*
 * Linked into the sanitized programs. The tests pass no variables on, and the broker has no stderr,
 * so the options are built in and reports go to files.
 */
#include <sanitizer/asan_interface.h>

/* A launched command would inherit the core limit that ASan sets by default. */
const char *__asan_default_options(void)
{
    return "disable_coredump=0:print_stacktrace=1:allocator_may_return_null=1:log_path=" REPORTS
           "/report";
}
