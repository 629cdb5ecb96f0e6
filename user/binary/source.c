#include "binary/source.h"

#include <dwarf.h>

/* Damaged DWARF can make references go round in a circle. */
#define LONGEST_CHAIN 32

static const char *string_of(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

/* Distributions record a relative build directory, such as "./malloc"; the path stays relative. */
static char *full_path(Dwarf_Die *unit, const char *file)
{
    if (!file)
        return NULL;
    const char *directory = string_of(unit, DW_AT_comp_dir);
    /* libdw has already joined it to the files that lie directly in it. */
    bool is_joined =
        g_path_is_absolute(file) || !directory ||
        (g_str_has_prefix(file, directory) && G_IS_DIR_SEPARATOR(file[strlen(directory)]));
    g_autofree char *path = is_joined ? g_strdup(file) : g_build_filename(directory, file, NULL);
    g_autofree char *tidy = g_canonicalize_filename(path, "/");
    return g_strdup(g_path_is_absolute(path) ? tidy : tidy + 1);
}

struct source_line source_line_at(Dwarf_Die *unit, uint64_t address)
{
    struct source_line result = {0};
    Dwarf_Line *row = dwarf_getsrc_die(unit, address);
    if (row && dwarf_lineno(row, &result.line) == 0)
        result.file = full_path(unit, dwarf_linesrc(row, NULL, NULL));
    return result;
}

struct source_line source_line_of_call(Dwarf_Die *inlined_call)
{
    Dwarf_Attribute attribute;
    Dwarf_Word file, line;
    Dwarf_Die unit;
    Dwarf_Files *files;
    if (dwarf_formudata(dwarf_attr(inlined_call, DW_AT_call_file, &attribute), &file) != 0 ||
        dwarf_formudata(dwarf_attr(inlined_call, DW_AT_call_line, &attribute), &line) != 0 ||
        !dwarf_diecu(inlined_call, &unit, NULL, NULL) ||
        dwarf_getsrcfiles(&unit, &files, NULL) != 0)
        return (struct source_line){0};
    return (struct source_line){full_path(&unit, dwarf_filesrc(files, file, NULL, NULL)),
                                (int)line};
}

/* Only the declaration stands within its class or namespace and, after LTO, in its own unit. */
static Dwarf_Die declaration_of(const Dwarf_Die *function)
{
    Dwarf_Die die = *function;
    for (int i = 0; i < LONGEST_CHAIN; i++) {
        Dwarf_Attribute attribute;
        Dwarf_Die next;
        if ((!dwarf_attr(&die, DW_AT_abstract_origin, &attribute) &&
             !dwarf_attr(&die, DW_AT_specification, &attribute)) ||
            !dwarf_formref_die(&attribute, &next))
            break;
        die = next;
    }
    return die;
}

bool source_is_fortran(Dwarf_Die *function)
{
    Dwarf_Die declaration = declaration_of(function), unit;
    switch (dwarf_srclang(dwarf_diecu(&declaration, &unit, NULL, NULL))) {
    case DW_LANG_Fortran77:
    case DW_LANG_Fortran90:
    case DW_LANG_Fortran95:
    case DW_LANG_Fortran03:
    case DW_LANG_Fortran08:
        return true;
    default:
        return false;
    }
}

const char *source_linkage_name(Dwarf_Die *function)
{
    const char *name = string_of(function, DW_AT_linkage_name);
    return name ? name : string_of(function, DW_AT_MIPS_linkage_name);
}

static const char *scope_name(Dwarf_Die *die)
{
    const char *name = dwarf_diename(die);
    if (name)
        return name;
    return dwarf_tag(die) == DW_TAG_namespace ? "(anonymous namespace)" : "{unnamed type}";
}

char *source_qualified_name(struct scopes *scopes, Dwarf_Die *function)
{
    if (!dwarf_diename(function))
        return NULL;
    GString *name = g_string_new(dwarf_diename(function));
    Dwarf_Die die = declaration_of(function);
    for (int i = 0; i < LONGEST_CHAIN; i++) {
        const struct scope *around = scopes_around(scopes, &die);
        if (!around)
            break;
        die = declaration_of(&around->die);
        g_string_prepend(name, "::");
        g_string_prepend(name, scope_name(&die));
    }
    return g_string_free(name, false);
}
