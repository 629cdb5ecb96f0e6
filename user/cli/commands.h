/* memtrace's commands. Each takes its own arguments, and returns the exit status. */
#pragma once

#include <glib.h>

/* memtrace's own failure, as in env(1). */
#define EXIT_OWN_FAILURE 125

int command_trace(int argc, char **argv);
int command_report(int argc, char **argv);

/* Prints "memtrace: " and the message, escaped for the terminal, as one line on stderr. */
void complain(const char *format, ...) G_GNUC_PRINTF(1, 2);
