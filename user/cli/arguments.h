/* What the commands' option parsers have in common. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

bool argument_number(const char *option, const char *text, int least, int64_t *value,
                     GError **error);

/* For getopt's ':' and '?'. `word` is the argument that it read last. Returns false. */
bool argument_refuse(int option, const char *word, GError **error);
