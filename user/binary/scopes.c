#include "binary/scopes.h"

#include <dwarf.h>
#include <stdlib.h>

#include "binary/range_index.h"

/* Damaged DWARF must not exhaust the stack. */
#define DEEPEST_NESTING 512

struct unit {
    GPtrArray *scopes;        /* in the order of the file, so each comes after its parent */
    struct range_index *code; /* positions in `scopes` */
};

struct scopes {
    GArray *unit_dies;
    struct range_index *unit_code; /* positions in `unit_dies` */
    GHashTable *units;             /* Dwarf_CU to struct unit */
};

static void add_ranges(struct range_index *index, Dwarf_Die *die, size_t value)
{
    Dwarf_Addr base, start, end;
    for (ptrdiff_t at = 0; (at = dwarf_ranges(die, at, &base, &start, &end)) > 0;)
        /* Linkers move the code that they discard to address 0 or 1. */
        if (start > 1 && start < end)
            range_index_add(index, start, end, value);
}

static void unit_free(void *data)
{
    struct unit *unit = data;
    g_ptr_array_unref(unit->scopes);
    range_index_free(unit->code);
    g_free(unit);
}

/* Asks each unit for its ranges, since clang writes no .debug_aranges. */
struct scopes *scopes_new(Dwarf *dwarf)
{
    struct scopes *scopes = g_new(struct scopes, 1);
    scopes->unit_dies = g_array_new(false, false, sizeof(Dwarf_Die));
    scopes->unit_code = range_index_new();
    scopes->units = g_hash_table_new_full(NULL, NULL, NULL, unit_free);
    Dwarf_Die die;
    uint8_t type;
    for (Dwarf_CU *cu = NULL; dwarf_get_units(dwarf, cu, &cu, NULL, &type, &die, NULL) == 0;) {
        if (type != DW_UT_compile && type != DW_UT_skeleton)
            continue;
        add_ranges(scopes->unit_code, &die, scopes->unit_dies->len);
        g_array_append_val(scopes->unit_dies, die);
    }
    return scopes;
}

void scopes_free(struct scopes *scopes)
{
    g_hash_table_unref(scopes->units);
    range_index_free(scopes->unit_code);
    g_array_unref(scopes->unit_dies);
    g_free(scopes);
}

bool scopes_unit_at(struct scopes *scopes, uint64_t address, Dwarf_Die *unit)
{
    const struct indexed_range *range = range_index_next(scopes->unit_code, address, NULL);
    if (range)
        *unit = g_array_index(scopes->unit_dies, Dwarf_Die, range->value);
    return range != NULL;
}

static struct scope *add_scope(struct unit *unit, const Dwarf_Die *die, struct scope *parent)
{
    struct scope *scope = g_new(struct scope, 1);
    *scope = (struct scope){*die, parent};
    g_ptr_array_add(unit->scopes, scope);
    return scope;
}

/* NOLINTNEXTLINE(misc-no-recursion): bounded by DEEPEST_NESTING */
static void add_children(struct unit *unit, Dwarf_Die *die, struct scope *parent, int depth)
{
    Dwarf_Die child;
    if (depth > DEEPEST_NESTING || dwarf_child(die, &child) != 0)
        return;
    do {
        switch (dwarf_tag(&child)) {
        case DW_TAG_subprogram:
        case DW_TAG_inlined_subroutine:
            add_ranges(unit->code, &child, unit->scopes->len);
            G_GNUC_FALLTHROUGH;
        case DW_TAG_namespace:
        case DW_TAG_module:
        case DW_TAG_class_type:
        case DW_TAG_structure_type:
        case DW_TAG_union_type:
            add_children(unit, &child, add_scope(unit, &child, parent), depth + 1);
            break;
        case DW_TAG_lexical_block:
        case DW_TAG_try_block:
        case DW_TAG_catch_block:
            add_children(unit, &child, parent, depth + 1);
            break;
        default:
            break;
        }
    } while (dwarf_siblingof(&child, &child) == 0);
}

static struct unit *unit_of(struct scopes *scopes, Dwarf_Die *die)
{
    struct unit *unit = g_hash_table_lookup(scopes->units, die->cu);
    if (unit)
        return unit;
    unit = g_new(struct unit, 1);
    unit->scopes = g_ptr_array_new_with_free_func(g_free);
    unit->code = range_index_new();
    g_hash_table_insert(scopes->units, die->cu, unit);

    /* With -gsplit-dwarf the entries are in a .dwo file, which libdw looks for here. */
    Dwarf_Die top, split;
    uint8_t type;
    if (dwarf_cu_info(die->cu, NULL, &type, &top, &split, NULL, NULL, NULL) == 0)
        add_children(unit, type == DW_UT_skeleton && split.addr ? &split : &top, NULL, 0);
    return unit;
}

struct scope *scopes_innermost(struct scopes *scopes, Dwarf_Die *unit_die, uint64_t address)
{
    struct unit *unit = unit_of(scopes, unit_die);
    const struct indexed_range *deepest = NULL, *range = NULL;
    while ((range = range_index_next(unit->code, address, range)))
        if (!deepest || range->value > deepest->value)
            deepest = range;
    return deepest ? unit->scopes->pdata[deepest->value] : NULL;
}

static int compare_with_scope(const void *key, const void *element)
{
    const char *wanted = ((const Dwarf_Die *)key)->addr;
    const char *found = (*(struct scope *const *)element)->die.addr;
    return (wanted > found) - (wanted < found);
}

struct scope *scopes_around(struct scopes *scopes, Dwarf_Die *function)
{
    const GPtrArray *all = unit_of(scopes, function)->scopes;
    if (all->len == 0)
        return NULL;
    struct scope **found =
        bsearch(function, all->pdata, all->len, sizeof *all->pdata, compare_with_scope);
    return found ? (*found)->parent : NULL;
}
