#include "base/terminal.h"

#include <fcntl.h>
#include <glib.h>
#include <setjmp.h>
#include <stdlib.h>

#include <cmocka.h>

static void assert_escaped(const char *text, const char *expected)
{
    g_autofree char *escaped = terminal_escape(text);
    assert_string_equal(escaped, expected);
}

static void test_ordinary_text_is_left_alone(G_GNUC_UNUSED void **state)
{
    assert_escaped("café 日本 a\\b", "café 日本 a\\b");
}

static void test_controls_and_invalid_bytes_become_escapes(G_GNUC_UNUSED void **state)
{
    assert_escaped("\033[2J\r\n\t\x7f", "\\x1b[2J\\x0d\\n\\t\\x7f");
    assert_escaped("\xc2\x9b\xe2\x80\x8f", "\\u{9b}\\u{200f}");
    assert_escaped("\xff\xe2\x80", "\\xff\\xe2\\x80");
}

static void test_escaping_twice_changes_nothing_more(G_GNUC_UNUSED void **state)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int round = 0; round < 2000; round++) {
        char bytes[12] = {0};
        for (size_t i = 0; i + 1 < sizeof bytes; i++)
            bytes[i] = (char)g_rand_int_range(random, 1, 256);
        g_autofree char *escaped = terminal_escape(bytes);
        assert_true(g_utf8_validate(escaped, -1, NULL));
        assert_escaped(escaped, escaped);
    }
}

static void test_width_counts_columns(G_GNUC_UNUSED void **state)
{
    assert_int_equal(terminal_width("e\xcc\x81日本"), 1 + 2 + 2);
}

static void test_colour_needs_a_willing_terminal(G_GNUC_UNUSED void **state)
{
    FILE *terminal = fdopen(posix_openpt(O_RDWR | O_NOCTTY), "w");
    FILE *file = tmpfile();
    assert_non_null(terminal);
    g_setenv("TERM", "xterm", true);
    g_setenv("NO_COLOR", "", true);
    assert_true(terminal_wants_colour(terminal));
    assert_false(terminal_wants_colour(file));
    g_setenv("NO_COLOR", "1", true);
    assert_false(terminal_wants_colour(terminal));
    g_unsetenv("NO_COLOR");
    g_setenv("TERM", "dumb", true);
    assert_false(terminal_wants_colour(terminal));
    assert_int_equal(fclose(terminal) | fclose(file), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_ordinary_text_is_left_alone),
        cmocka_unit_test(test_controls_and_invalid_bytes_become_escapes),
        cmocka_unit_test(test_escaping_twice_changes_nothing_more),
        cmocka_unit_test(test_width_counts_columns),
        cmocka_unit_test(test_colour_needs_a_willing_terminal),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
