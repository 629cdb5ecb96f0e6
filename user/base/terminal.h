/* Keeps users' text from acting on a terminal, and knows what a terminal can show. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

/* A copy, for g_free(), with control characters and invalid UTF-8 written as escapes. */
char *terminal_escape(const char *text);

/* The columns that escaped text takes. */
int terminal_width(const char *text);

/* Whether `stream` is a terminal, and neither NO_COLOR nor TERM=dumb objects. */
bool terminal_wants_colour(FILE *stream);

/* Whether the user's locale is a UTF-8 one. */
bool terminal_has_unicode(void);
