#include "base/terminal.h"
#include "cli/commands.h"

#include <stdio.h>
#include <string.h>

void complain(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_autofree char *escaped = terminal_escape(message);
    fprintf(stderr, "memtrace: %s\n", escaped);
}

int main(int argc, char **argv)
{
    if (argc > 1 && strcmp(argv[1], "report") == 0)
        return command_report(argc - 1, argv + 1);
    return command_trace(argc, argv);
}
