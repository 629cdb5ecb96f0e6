/* An ELF file: its headers, symbols, call-frame rules, DWARF and machine code. */
#include "binary/access.h"
#include "binary/calls.h"
#include "binary/cfi.h"
#include "binary/globals.h"
#include "binary/mremap.h"
#include "binary/placement.h"
#include "binary/symbolizer.h"
#include "binary/syscalls.h"
#include "binary/variables.h"
#include "fuzz.h"

#define MOST_FUNCTIONS 8
#define MOST_BYTES 96

struct readers {
    struct object *object;
    struct symbolizer *symbolizer;
    struct variables *variables;
};

static void ask_of_type(struct data_type type)
{
    g_free(layout_type_name(type));
    for (uint64_t offset = 0; offset < MOST_BYTES; offset += 12) {
        g_autoptr(DataPath) path = layout_path(type, offset);
        g_assert_true(!path || path->suffix);
    }
}

static void ask_of_code(const struct readers *readers, uint64_t address)
{
    static const struct registers registers = {.general = {1 << 20, 2 << 20, 3 << 20, 4 << 20}};
    struct object *object = readers->object;
    uint64_t found = 0;
    g_assert_cmpint(cfi_rule_at(object, address).kind, <=, UNWIND_SIGNAL);
    cfi_described_until(object, address, address + MOST_BYTES);
    g_assert_cmpuint(symbolizer_locate(readers->symbolizer, object, address)->len, >=, 1);
    calls_function_at(object, address);
    calls_callee_before(object, address);
    globals_is_operator_new(object, address);
    access_trapped(object, address);
    access_result_global(object, address, &found);
    const struct access *access = access_sampled(object, address);
    if (access)
        access_address(access, &registers, 0, &found);

    struct variable pointer = {0};
    if (variables_for_result(readers->variables, object, address, &pointer) == RESULT_TYPED)
        ask_of_type(pointer.type);
    g_autoptr(GArray) pointers = g_array_new(false, false, sizeof(struct variable));
    variables_in_registers(readers->variables, object, address, &registers, pointers);
}

static void ask_of_function(const struct readers *readers, const struct symbol *function)
{
    struct placement placement =
        placement_choose(readers->object, function, (struct probe_needs){.arguments = 1});
    g_assert_cmpuint(placement.address - function->address, <=, function->size);
    g_array_unref(syscalls_probe_addresses(readers->object, function));
    for (uint64_t offset = 0; offset < MIN(function->size, MOST_BYTES); offset++)
        ask_of_code(readers, function->address + offset);
}

/* The name is that in seeds/types.c. */
static void ask_of_data(const struct readers *readers)
{
    struct symbol symbol = {0};
    struct global global = {0};
    struct variable variable = {0};
    object_find_symbol(readers->object, "table", &symbol);
    if (globals_find(readers->object, symbol.address, &global))
        g_free(global.name);
    if (variables_global(readers->variables, readers->object, symbol.address, 0, &variable))
        ask_of_type(variable.type);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    GError *error = NULL;
    struct object *object = object_open(fuzz_descriptor(data, size), "/input", &error);
    if (!fuzz_explained(object, &error))
        return 0;
    struct readers readers = {object, symbolizer_new(NULL), variables_new()};
    uint64_t address = 0;
    object_mapping_address(object, 0, &address);
    g_ptr_array_unref(object_imports(object, ""));
    g_array_unref(mremap_probe_addresses(object));
    g_autoptr(GArray) functions = object_functions(object, "");
    for (size_t i = 0; i < MIN(functions->len, MOST_FUNCTIONS); i++)
        ask_of_function(&readers, &g_array_index(functions, struct symbol, i));
    ask_of_data(&readers);
    variables_free(readers.variables);
    symbolizer_free(readers.symbolizer);
    object_close(object);
    return 0;
}
