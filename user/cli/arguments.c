#include "cli/arguments.h"

#include "base/error.h"

#include <getopt.h>

bool argument_number(const char *option, const char *text, int least, int64_t *value,
                     GError **error)
{
    return g_ascii_string_to_signed(text, 10, least, G_MAXINT32, value, NULL) ||
           fail(error, "%s takes a whole number from %d up, not '%s'", option, least, text);
}

bool argument_refuse(int option, const char *word, GError **error)
{
    if (option == ':')
        return fail(error, "%s needs a value", word);
    if (optopt && !g_str_has_prefix(word, "--"))
        return fail(error, "unknown option -%c", optopt);
    return fail(error, "unknown option %s", word);
}
