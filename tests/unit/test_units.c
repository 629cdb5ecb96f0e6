#include "base/units.h"

#include <setjmp.h>

#include <cmocka.h>

static void test_bytes_take_the_unit_that_keeps_them_under_1024(G_GNUC_UNUSED void **state)
{
    assert_string_equal(units_bytes(0).text, "0 B");
    assert_string_equal(units_bytes(1023).text, "1023 B");
    assert_string_equal(units_bytes(1536).text, "1.5 KiB");
    assert_string_equal(units_bytes((1 << 20) - 1).text, "1.0 MiB");
    assert_string_equal(units_bytes(INT64_C(5) << 30).text, "5.0 GiB");
    assert_string_equal(units_bytes(INT64_MIN).text, "-8.0 EiB");
}

static void test_counts_are_grouped_in_threes(G_GNUC_UNUSED void **state)
{
    assert_string_equal(units_count(999).text, "999");
    assert_string_equal(units_count(1234567).text, "1,234,567");
    assert_string_equal(units_count(-123456).text, "-123,456");
    assert_string_equal(units_count(INT64_MIN).text, "-9,223,372,036,854,775,808");
}

static void test_durations_round_into_the_next_unit(G_GNUC_UNUSED void **state)
{
    assert_string_equal(units_duration(850000).text, "850 us");
    assert_string_equal(units_duration(999999).text, "1.00 ms");
    assert_string_equal(units_duration(1250000000).text, "1.25 s");
    assert_string_equal(units_duration(59990000000).text, "1 min 0 s");
    assert_string_equal(units_duration(200000000000).text, "3 min 20 s");
    assert_string_equal(units_duration(5400000000000).text, "1 h 30 min");
}

static void test_only_nothing_and_all_are_0_and_100_percent(G_GNUC_UNUSED void **state)
{
    assert_string_equal(units_percent(0, 1000).text, "0%");
    assert_string_equal(units_percent(1, 1000).text, "<1%");
    assert_string_equal(units_percent(999, 1000).text, "99%");
    assert_string_equal(units_percent(1000, 1000).text, "100%");
    assert_string_equal(units_percent(0, 0).text, "-");
}

static int64_t parsed(const char *text)
{
    int64_t ns = 0;
    return units_parse_duration(text, &ns, NULL) ? ns : -1;
}

static void test_durations_parse_with_or_without_a_unit(G_GNUC_UNUSED void **state)
{
    assert_int_equal(parsed("30"), 30000000000);
    assert_int_equal(parsed("250ms"), 250000000);
    assert_int_equal(parsed("1.5 min"), 90000000000);
    assert_int_equal(parsed("2H"), 7200000000000);
}

static void test_what_is_no_positive_duration_is_refused(G_GNUC_UNUSED void **state)
{
    const char *texts[] = {"", "s", ".", "0", "-1s", "inf", "0x10", "1.2.3", "5 years", "999999d"};
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        assert_int_equal(parsed(texts[i]), -1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_bytes_take_the_unit_that_keeps_them_under_1024),
        cmocka_unit_test(test_counts_are_grouped_in_threes),
        cmocka_unit_test(test_durations_round_into_the_next_unit),
        cmocka_unit_test(test_only_nothing_and_all_are_0_and_100_percent),
        cmocka_unit_test(test_durations_parse_with_or_without_a_unit),
        cmocka_unit_test(test_what_is_no_positive_duration_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
