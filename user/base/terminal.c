#include "base/terminal.h"

#include <glib.h>
#include <string.h>
#include <unistd.h>

/* Format characters include those that reverse the direction of the text after them. */
static bool acts_on_terminal(gunichar character)
{
    GUnicodeType type = g_unichar_type(character);
    return type == G_UNICODE_CONTROL || type == G_UNICODE_FORMAT ||
           type == G_UNICODE_LINE_SEPARATOR || type == G_UNICODE_PARAGRAPH_SEPARATOR;
}

char *terminal_escape(const char *text)
{
    GString *escaped = g_string_new(NULL);
    while (*text) {
        gunichar character = g_utf8_get_char_validated(text, -1);
        bool valid = g_unichar_validate(character);
        if (character == '\n')
            g_string_append(escaped, "\\n");
        else if (character == '\t')
            g_string_append(escaped, "\\t");
        else if (valid && !acts_on_terminal(character))
            g_string_append_unichar(escaped, character);
        else if (valid && character >= 0x80)
            g_string_append_printf(escaped, "\\u{%x}", character);
        else
            g_string_append_printf(escaped, "\\x%02x", (unsigned char)*text);
        text = valid ? g_utf8_next_char(text) : text + 1;
    }
    return g_string_free(escaped, false);
}

int terminal_width(const char *text)
{
    int width = 0;
    for (; *text; text = g_utf8_next_char(text)) {
        gunichar character = g_utf8_get_char(text);
        if (!g_unichar_iszerowidth(character))
            width += g_unichar_iswide(character) ? 2 : 1;
    }
    return width;
}

bool terminal_wants_colour(FILE *stream)
{
    const char *refusal = g_getenv("NO_COLOR");
    return isatty(fileno(stream)) && !(refusal && *refusal) &&
           g_strcmp0(g_getenv("TERM"), "dumb") != 0;
}

/* By its name: setlocale() would change the whole process, and needs the locale installed. */
bool terminal_has_unicode(void)
{
    static const char *const variables[] = {"LC_ALL", "LC_CTYPE", "LANG"};
    for (size_t i = 0; i < G_N_ELEMENTS(variables); i++) {
        const char *locale = g_getenv(variables[i]);
        if (locale && *locale)
            return strcasestr(locale, "UTF-8") || strcasestr(locale, "UTF8");
    }
    return false;
}
