/* The text on communication between threads. */
#include "analysis/arithmetic.h"
#include "analysis/matrix.h"
#include "report/grid.h"
#include "report/text.h"

#include <inttypes.h>
#include <string.h>

#define LABEL_WIDTH 23

static int64_t both_kinds(struct matrix_cell cell)
{
    return saturating_add(cell.true_samples, cell.false_samples);
}

void text_sharing_finding(const struct text *text)
{
    struct page *page = text->page;
    const struct profile_process *busiest = NULL;
    struct matrix_cell most = {0};
    bool sampled_threads = false;
    for (size_t i = 0; i < text->job->principal->len; i++) {
        const struct profile_process *process = text->job->principal->pdata[i];
        if (!process->sharing)
            continue;
        struct matrix_cell total = sharing_total(process->sharing);
        sampled_threads |= process->sharing->samples_with_address > 0 && process->threads->len > 1;
        if (both_kinds(total) > both_kinds(most)) {
            busiest = process;
            most = total;
        }
    }
    if (busiest) {
        bool mostly_false = most.false_samples > most.true_samples;
        page_flow(page, 0, STYLE_PLAIN, "Threads of %s shared cache lines in %s of its samples,",
                  words_process(page, busiest, false),
                  units_percent(both_kinds(most), busiest->sharing->samples).text);
        page_flow(page, 0, STYLE_STRONG, " %s of that %s sharing",
                  units_percent(MAX(most.false_samples, most.true_samples), both_kinds(most)).text,
                  mostly_false ? "false" : "true");
        page_flow(page, 0, STYLE_PLAIN, " (%s).",
                  mostly_false ? "different bytes of one line" : "the same bytes");
    } else if (sampled_threads) {
        page_flow(page, 0, STYLE_PLAIN, "No communication between threads was seen.");
    }
    page_end_line(page);
}

static const char *cell_text(struct page *page, struct matrix_cell cell)
{
    if (both_kinds(cell) == 0)
        return ".";
    return page_format(page, "%" PRId64 "/%" PRId64, cell.true_samples, cell.false_samples);
}

static void write_matrix(const struct text *text, const struct profile_process *process)
{
    struct page *page = text->page;
    /* No cell is wider than the total, and no tid has more than seven digits. */
    size_t cell_width = MAX(strlen(cell_text(page, sharing_total(process->sharing))), 7) + 2;
    size_t limit = MAX((PAGE_WIDTH - 4 - LABEL_WIDTH) / cell_width, 2);
    g_autoptr(Matrix) matrix = matrix_of_threads(process, process->sharing->pairs, limit);
    const struct matrix_member *threads = (const void *)matrix->members->data;
    struct grid *grid = grid_new(page);
    grid_cell(grid, ALIGN_LEFT, "true/false");
    for (size_t i = 0; i < matrix->members->len; i++)
        grid_cell(grid, ALIGN_RIGHT, page_format(page, "%" PRId64, threads[i].id));
    for (size_t row = 0; row < matrix->members->len; row++) {
        const char *label = page_format(page, "%" PRId64 " %s", threads[row].id,
                                        threads[row].name ? threads[row].name : "");
        grid_row(grid);
        grid_cell(grid, ALIGN_LEFT, page_fit(page, label, LABEL_WIDTH));
        for (size_t column = 0; column < matrix->members->len; column++)
            grid_cell(grid, ALIGN_RIGHT, cell_text(page, matrix_cell(matrix, row, column)));
    }
    grid_finish(grid, 4);
    if (matrix->omitted)
        page_flow(page, 4, STYLE_FAINT, "Not shown: %s that communicated less or not at all",
                  words_count(page, (int64_t)matrix->omitted, "thread"));
}

void text_sharing(const struct text *text, const struct profile_process *process)
{
    struct page *page = text->page;
    const struct profile_sharing *sharing = process->sharing;
    if (!sharing)
        return;
    if (text->length == LENGTH_FULL)
        page_gap(page);
    struct matrix_cell total = sharing_total(sharing);
    const char *threads = words_count(page, process->threads->len, "thread");
    const char *samples = words_count(page, sharing->samples, "sample");
    page_flow(page, 2, STYLE_STRONG, "Thread communication:");
    if (both_kinds(total) > 0) {
        page_flow(page, 4, STYLE_PLAIN, " true sharing in %s and false sharing in %s of %s",
                  units_count(total.true_samples).text, units_count(total.false_samples).text,
                  samples);
    } else if (process->threads->len <= 1) {
        page_flow(page, 4, STYLE_PLAIN, " none, as it had only one thread");
        return;
    } else if (sharing->samples_with_address == 0) {
        page_flow(page, 4, STYLE_PLAIN, " unknown, as no memory access of its %s was sampled",
                  threads);
    } else {
        page_flow(page, 4, STYLE_PLAIN, " none seen between its %s in %s", threads, samples);
    }
    page_end_line(page);
    if (text->length == LENGTH_FULL)
        page_flow(page, 4, STYLE_FAINT,
                  "A sample is taken every %s of a thread's CPU time; %s of them gave an address",
                  units_duration(sharing->period_ns).text,
                  units_count(sharing->samples_with_address).text);
    if (both_kinds(total) > 0)
        write_matrix(text, process);
}
