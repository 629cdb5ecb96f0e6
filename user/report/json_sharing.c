#include "analysis/matrix.h"
#include "report/json_parts.h"

/* Matrices grow with the square of this. `pairs` has every count, whatever they leave out. */
#define MATRIX_THREADS 1024

static void write_matrix(yajl_gen json, const struct matrix *matrix, bool true_sharing)
{
    json_open_array(json, true_sharing ? "true" : "false");
    for (size_t row = 0; row < matrix->members->len; row++) {
        json_open_array(json, NULL);
        for (size_t column = 0; column < matrix->members->len; column++) {
            struct matrix_cell cell = matrix_cell(matrix, row, column);
            json_number(json, NULL, true_sharing ? cell.true_samples : cell.false_samples);
        }
        json_close_array(json);
    }
    json_close_array(json);
}

void json_sharing(yajl_gen json, const struct profile_process *process)
{
    if (!process->sharing)
        return;
    g_autoptr(Matrix) matrix = matrix_of_threads(process, process->sharing->pairs, MATRIX_THREADS);
    json_open_object(json, "sharing");
    json_flag(json, "estimated", true);
    json_columns(json, sharing_table.columns, process->sharing);
    json_open_array(json, "threads");
    for (size_t i = 0; i < matrix->members->len; i++)
        json_number(json, NULL, matrix_member(matrix, i)->id);
    json_close_array(json);
    json_number(json, "omitted_threads", (int64_t)matrix->omitted);
    write_matrix(json, matrix, true);
    write_matrix(json, matrix, false);
    json_rows(json, "pairs", sharing_pair_table.columns, process->sharing->pairs);
    json_null(json, "objects");
    json_close_object(json);
}
