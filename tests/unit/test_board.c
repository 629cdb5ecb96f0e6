/* The bulletin board: when two touches of a line conflict, and when a line counts as contended. */
#include "fixture.h"

#include "collect/sharing/board.h"

#define WINDOW 1000
#define WARM_UP 6

typedef struct board Board;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Board, board_free)

static int64_t now;
static struct touch partner;
static bool is_same_memory;

static bool check(G_GNUC_UNUSED const void *context, G_GNUC_UNUSED const struct touch *other)
{
    return is_same_memory;
}

static int set_up(G_GNUC_UNUSED void **state)
{
    now = 100 * WINDOW;
    is_same_memory = true;
    return 0;
}

static bool post(struct board *board, struct line_key line, int tid, bool writes)
{
    struct touch touch = {
        .time_ns = ++now, .tid = tid, .offset = tid, .size = 1, .reads = true, .writes = writes};
    return board_post(board, line, &touch, (struct board_check){check, NULL}, &partner);
}

static struct line_key line_at(uint64_t number)
{
    return (struct line_key){.number = number};
}

/* Threads 1 and 2 take turns. Returns how many of their touches counted. */
static int alternate(struct board *board, uint64_t line, int touches, int writers)
{
    int counted = 0;
    for (int i = 0; i < touches; i++)
        counted += post(board, line_at(line), 1 + i % 2, i % 2 < writers);
    return counted;
}

static void a_line_counts_once_it_has_changed_hands_three_times(G_GNUC_UNUSED void **state)
{
    g_autoptr(Board) board = board_new(16, WINDOW);
    assert_int_equal(alternate(board, 7, 100, 2), 100 - 3);
    assert_int_equal(partner.tid, 1);
    assert_int_equal(partner.offset, 1);
}

static void one_writer_is_needed_and_is_enough(G_GNUC_UNUSED void **state)
{
    g_autoptr(Board) board = board_new(1024, WINDOW);
    assert_int_equal(alternate(board, 7, 100, 0), 0);
    assert_int_equal(alternate(board, 8, 100, 1), 100 - 3);
}

static void
a_reader_is_paired_with_the_writer_and_not_with_other_readers(G_GNUC_UNUSED void **state)
{
    g_autoptr(Board) board = board_new(16, WINDOW);
    alternate(board, 7, WARM_UP, 1);
    assert_true(post(board, line_at(7), 3, false));
    assert_int_equal(partner.tid, 1);
}

static void a_line_that_is_handed_on_once_does_not_count(G_GNUC_UNUSED void **state)
{
    g_autoptr(Board) board = board_new(16, WINDOW);
    for (int i = 0; i < 200; i++)
        assert_false(post(board, line_at(7), 1 + i / 100, true));
}

static void touches_conflict_only_within_the_window(G_GNUC_UNUSED void **state)
{
    g_autoptr(Board) board = board_new(16, WINDOW);
    alternate(board, 7, WARM_UP, 2);
    now += WINDOW - 1;
    assert_true(post(board, line_at(7), 1, true));
    assert_false(post(board, line_at(7), 1, true));
}

static void a_line_that_was_long_at_rest_starts_afresh(G_GNUC_UNUSED void **state)
{
    g_autoptr(Board) board = board_new(16, WINDOW);
    alternate(board, 7, WARM_UP, 2);
    now += 100 * WINDOW;
    assert_int_equal(alternate(board, 7, 10, 2), 10 - 3);
}

static void reused_memory_does_not_count(G_GNUC_UNUSED void **state)
{
    g_autoptr(Board) board = board_new(16, WINDOW);
    is_same_memory = false;
    assert_int_equal(alternate(board, 7, 100, 2), 0);
}

static void a_contended_line_keeps_its_slot_while_it_is_in_use(G_GNUC_UNUSED void **state)
{
    g_autoptr(Board) board = board_new(1, WINDOW);
    alternate(board, 7, WARM_UP, 2);
    assert_int_equal(alternate(board, 8, 100, 2), 0);
    assert_true(post(board, line_at(7), 1, true));
    now += 2 * WINDOW;
    assert_int_equal(alternate(board, 8, 100, 2), 100 - 3);
}

static void a_repeat_is_the_same_thread_on_the_same_line_soon_after(G_GNUC_UNUSED void **state)
{
    g_autoptr(Board) board = board_new(1, WINDOW);
    alternate(board, 7, 2, 2);
    for (int tid = 1; tid <= 3; tid++) {
        struct touch soon = {now + 10 * WINDOW, .tid = tid},
                     late = {now + 100 * WINDOW, .tid = tid};
        assert_int_equal(board_is_repeat(board, line_at(7), &soon), tid < 3);
        assert_false(board_is_repeat(board, line_at(8), &soon));
        assert_false(board_is_repeat(board, line_at(7), &late));
    }
}

static void lines_of_different_files_do_not_meet(G_GNUC_UNUSED void **state)
{
    g_autoptr(Board) board = board_new(1, WINDOW);
    for (int i = 0; i < 100; i++)
        assert_false(post(board, (struct line_key){1, 1 + i % 2, 7}, 1 + i % 2, true));
}

static void a_common_board_joins_its_users_and_goes_with_the_last(G_GNUC_UNUSED void **state)
{
    /* Of a size that no running memtrace has. */
    size_t slots = 5000 + getpid() % 5000;
    g_autofree char *path =
        g_strdup_printf("/dev/shm/memtrace-" MEMTRACE_VERSION "-board-%u-%zu", geteuid(), slots);
    struct board *boards[] = {board_open_common(slots, WINDOW, NULL),
                              board_open_common(slots, WINDOW, NULL)};
    int counted = 0;
    for (int i = 0; i < 10; i++)
        counted += post(boards[i % 2], line_at(7), 1 + i % 2, true);
    assert_int_equal(counted, 10 - 3);
    board_free(boards[0]);
    assert_true(g_file_test(path, G_FILE_TEST_EXISTS));
    board_free(boards[1]);
    assert_false(g_file_test(path, G_FILE_TEST_EXISTS));
}

#define TEST(name) cmocka_unit_test_setup(name, set_up)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_line_counts_once_it_has_changed_hands_three_times),
        TEST(one_writer_is_needed_and_is_enough),
        TEST(a_reader_is_paired_with_the_writer_and_not_with_other_readers),
        TEST(a_line_that_is_handed_on_once_does_not_count),
        TEST(touches_conflict_only_within_the_window),
        TEST(a_line_that_was_long_at_rest_starts_afresh),
        TEST(reused_memory_does_not_count),
        TEST(a_contended_line_keeps_its_slot_while_it_is_in_use),
        TEST(a_repeat_is_the_same_thread_on_the_same_line_soon_after),
        TEST(lines_of_different_files_do_not_meet),
        TEST(a_common_board_joins_its_users_and_goes_with_the_last),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
