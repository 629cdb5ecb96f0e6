#include "base/units.h"

#include "base/error.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#define SECOND INT64_C(1000000000)

G_GNUC_PRINTF(1, 2) static struct units_text formatted(const char *format, ...)
{
    struct units_text result;
    va_list arguments;
    va_start(arguments, format);
    g_vsnprintf(result.text, sizeof result.text, format, arguments);
    va_end(arguments);
    return result;
}

struct units_text units_bytes(int64_t bytes)
{
    static const char *const names[] = {"KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    if (bytes > -1024 && bytes < 1024)
        return formatted("%" PRId64 " B", bytes);
    double value = (double)bytes / 1024;
    size_t unit = 0;
    /* The bound is what would round to "1024.0". */
    for (; fabs(value) >= 1023.95 && unit + 1 < G_N_ELEMENTS(names); unit++)
        value /= 1024;
    return formatted("%.1f %s", value, names[unit]);
}

struct units_text units_count(int64_t count)
{
    struct units_text digits = formatted("%" PRId64, count);
    struct units_text result = {0};
    char *out = result.text;
    for (const char *digit = digits.text; *digit; digit++) {
        *out++ = *digit;
        if (*digit != '-' && digit[1] && strlen(digit + 1) % 3 == 0)
            *out++ = ',';
    }
    return result;
}

static struct units_text three_digits(double value, const char *unit)
{
    int decimals = (value < 99.95) + (value < 9.995);
    return formatted("%.*f %s", decimals, value, unit);
}

struct units_text units_duration(int64_t ns)
{
    double seconds = (double)ns / SECOND;
    if (ns < 1000)
        return formatted("%" PRId64 " ns", ns);
    if (seconds < 999.5e-6)
        return three_digits(seconds * 1e6, "us");
    if (seconds < 999.5e-3)
        return three_digits(seconds * 1e3, "ms");
    if (seconds < 59.95)
        return three_digits(seconds, "s");
    long whole = lround(seconds);
    if (whole < 3600)
        return formatted("%ld min %ld s", whole / 60, whole % 60);
    return formatted("%ld h %ld min", whole / 3600, whole % 3600 / 60);
}

struct units_text units_percent(int64_t part, int64_t whole)
{
    if (whole <= 0)
        return formatted("-");
    double percent = 100.0 * (double)part / (double)whole;
    if (part > 0 && percent < 1)
        return formatted("<1%%");
    if (part < whole && percent > 99)
        return formatted("99%%");
    return formatted("%.0f%%", percent);
}

/* Nanoseconds in the unit; 0 for an unknown one. */
static int64_t time_unit(const char *name)
{
    static const struct {
        const char *name;
        int64_t ns;
    } units[] = {
        {"", SECOND},       {"us", 1000},         {"ms", 1000000},      {"s", SECOND},
        {"m", 60 * SECOND}, {"min", 60 * SECOND}, {"h", 3600 * SECOND}, {"d", 86400 * SECOND},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(units); i++)
        if (g_ascii_strcasecmp(name, units[i].name) == 0)
            return units[i].ns;
    return 0;
}

static int64_t size_unit(const char *name)
{
    static const char prefixes[] = "KMGT";
    const char *prefix = *name ? strchr(prefixes, g_ascii_toupper(*name)) : NULL;
    const char *rest = name + (prefix != NULL);
    bool known = !*rest || g_ascii_strcasecmp(rest, "B") == 0 ||
                 (prefix && g_ascii_strcasecmp(rest, "iB") == 0);
    return known ? INT64_C(1) << (prefix ? 10 * (prefix - prefixes + 1) : 0) : 0;
}

static bool parse_quantity(const char *text, int64_t (*find_unit)(const char *), double *value)
{
    /* strtod() alone would take signs, "inf" and hexadecimal. */
    size_t length = strspn(text, "0123456789.");
    char *end = NULL;
    double number = g_ascii_strtod(text, &end);
    int64_t unit = find_unit(end + strspn(end, " "));
    *value = round(number * (double)unit);
    return length > 0 && end == text + length && unit != 0;
}

bool units_parse_bytes(const char *text, int64_t *bytes, GError **error)
{
    double value = 0;
    if (!parse_quantity(text, size_unit, &value) || value >= 0x1p62)
        return fail(error, "'%s' is not a size; write it like 4096, 64K or 1.5GiB", text);
    *bytes = (int64_t)value;
    return true;
}

bool units_parse_duration(const char *text, int64_t *ns, GError **error)
{
    double value = 0;
    if (!parse_quantity(text, time_unit, &value))
        return fail(error, "'%s' is not a duration; write it like 30s, 250ms, 1.5min or 2h", text);
    if (value < 1)
        return fail(error, "the duration '%s' must be more than zero", text);
    if (value >= 0x1p62)
        return fail(error, "the duration '%s' is too long", text);
    *ns = (int64_t)value;
    return true;
}
