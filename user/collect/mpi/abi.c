#include "collect/mpi/abi.h"

static const struct abi open_mpi = {
    .name = "Open MPI",
    .handle_bytes = 8,
    .status_bytes = 24,
    .any_source = -1,
    .proc_null = -2,
    .root = -4,
    .in_place = 1,
    .world_symbol = "ompi_mpi_comm_world",
    .cartesian = 1,
    .graph = 2,
    .distributed_graph = 3,
    .error_functions = (const char *const[]){"ompi_errhandler_invoke", NULL},
    .error_argument = 3,
};

static const struct abi mpich = {
    .name = "MPICH",
    .handle_bytes = 4,
    .status_bytes = 20,
    .holder_bytes = 12,
    .any_source = -2,
    .proc_null = -1,
    .root = -3,
    .in_place = UINT64_MAX,
    .world = 0x44000000,
    .cartesian = 2,
    .graph = 1,
    .distributed_graph = 3,
    .error_functions = (const char *const[]){"MPIR_Err_return_comm", "MPIR_Err_return_win", NULL},
    .error_argument = 2,
};

const struct abi *abi_of(struct object *library)
{
    struct symbol symbol;
    /* Both also come with the handles of MPI 5's standard interface. */
    if (strstr(object_path(library), "libmpi_abi"))
        return NULL;
    if (object_find_symbol(library, open_mpi.world_symbol, &symbol))
        return &open_mpi;
    return object_find_symbol(library, "MPIR_Err_create_code", &symbol) ? &mpich : NULL;
}

struct status abi_status(const struct abi *abi, const void *bytes)
{
    int32_t words[6] = {0};
    memcpy(words, bytes, abi->status_bytes);
    if (abi == &open_mpi)
        return (struct status){words[0], words[1],
                               (int64_t)((uint64_t)words[5] << 32 | (uint32_t)words[4]), words[3]};
    uint64_t high = (uint32_t)words[1] >> 1;
    return (struct status){words[2], words[3], (int64_t)(high << 32 | (uint32_t)words[0]),
                           words[1] & 1};
}

/* The classes from 1 on. */
static const char open_mpi_errors[] =
    "BUFFER COUNT TYPE TAG COMM RANK REQUEST ROOT GROUP OP TOPOLOGY DIMS ARG UNKNOWN TRUNCATE "
    "OTHER INTERN IN_STATUS PENDING ACCESS AMODE ASSERT BAD_FILE BASE CONVERSION DISP DUP_DATAREP "
    "FILE_EXISTS FILE_IN_USE FILE INFO_KEY INFO_NOKEY INFO_VALUE INFO IO KEYVAL LOCKTYPE NAME "
    "NO_MEM NOT_SAME NO_SPACE NO_SUCH_FILE PORT QUOTA READ_ONLY RMA_CONFLICT RMA_SYNC SERVICE SIZE "
    "SPAWN UNSUPPORTED_DATAREP UNSUPPORTED_OPERATION WIN";
static const char mpich_errors[] =
    "BUFFER COUNT TYPE TAG COMM RANK ROOT GROUP OP TOPOLOGY DIMS ARG UNKNOWN TRUNCATE OTHER INTERN "
    "IN_STATUS PENDING REQUEST ACCESS AMODE BAD_FILE CONVERSION DUP_DATAREP FILE_EXISTS "
    "FILE_IN_USE FILE INFO INFO_KEY INFO_VALUE INFO_NOKEY IO NAME NO_MEM NOT_SAME NO_SPACE "
    "NO_SUCH_FILE PORT QUOTA READ_ONLY SERVICE SPAWN UNSUPPORTED_DATAREP UNSUPPORTED_OPERATION WIN "
    "BASE LOCKTYPE KEYVAL RMA_CONFLICT RMA_SYNC SIZE DISP ASSERT";

#define MPICH_CLASS_MASK 0x4000007f /* the high bit marks a class that the program added */

char *abi_error_name(const struct abi *abi, int64_t code)
{
    g_auto(GStrv) names = g_strsplit(abi == &open_mpi ? open_mpi_errors : mpich_errors, " ", 0);
    int64_t class = abi == &open_mpi ? code : code & MPICH_CLASS_MASK;
    if (class < 1 || class > g_strv_length(names))
        return NULL;
    return g_strconcat("MPI_ERR_", names[class - 1], NULL);
}
