#include "analysis/routines.h"
#include "report/json_parts.h"

void json_mpi(yajl_gen json, const struct profile_process *process)
{
    if (!process->mpi)
        return;
    g_autoptr(GPtrArray) routines = routines_rank(process->mpi);
    json_open_object(json, "mpi");
    json_open_array(json, "routines");
    for (size_t i = 0; i < routines->len; i++) {
        const struct profile_routine *routine = routines->pdata[i];
        json_open_object(json, NULL);
        json_columns(json, mpi_routine_table.columns, routine);
        json_seconds(json, "seconds", routine->time_ns);
        json_close_object(json);
    }
    json_close_array(json);
    json_null(json, "sends");
    json_close_object(json);
}
