/* Keeps users' text from acting on a terminal. */
#pragma once

/* A copy, for g_free(), with control characters and invalid UTF-8 written as escapes. */
char *terminal_escape(const char *text);
