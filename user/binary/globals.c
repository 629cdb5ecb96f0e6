#include "binary/globals.h"

#include "binary/debug_file.h"
#include "binary/elf_file.h"
#include "binary/names.h"
#include "binary/object_internal.h"
#include "binary/symbol_table.h"

/* What stripping took from an object. Both are NULL if nothing was taken, or it was not kept. */
struct stripped {
    struct debug_file *file;
    struct symbol_table *symbols;
};

static void *stripped_new(struct object *object)
{
    struct stripped *stripped = g_new0(struct stripped, 1);
    if (elf_file_section_of_type(object_elf(object), SHT_SYMTAB))
        return stripped;
    struct debug_file *own = debug_file_of_object(object);
    stripped->file = own ? debug_file_find_separate(own, object_debug_dirs(object)) : NULL;
    debug_file_close(own);
    if (stripped->file)
        stripped->symbols = symbol_table_new(stripped->file->elf, SHT_SYMTAB);
    return stripped;
}

static void stripped_free(void *state)
{
    struct stripped *stripped = state;
    g_clear_pointer(&stripped->symbols, symbol_table_free);
    debug_file_close(stripped->file);
    g_free(stripped);
}

static bool find_symbol(struct object *object, uint64_t address, struct symbol *symbol)
{
    static const struct object_cache cache = {stripped_new, stripped_free};
    if (object_symbol_covering(object, address, symbol))
        return true;
    const struct stripped *stripped = object_cached(object, &cache);
    return stripped->symbols && symbol_table_covering(stripped->symbols, address, symbol);
}

bool globals_find(struct object *object, uint64_t address, struct global *global)
{
    struct symbol symbol;
    if (!find_symbol(object, address, &symbol) || !*symbol.name)
        return false;
    g_autofree char *bare = name_without_suffixes(symbol.name);
    *global = (struct global){name_demangled(bare), symbol.address, symbol.size};
    return true;
}

bool globals_is_operator_new(struct object *object, uint64_t address)
{
    struct symbol symbol;
    return object_symbol_covering(object, address, &symbol) &&
           (g_str_has_prefix(symbol.name, "_Znw") || g_str_has_prefix(symbol.name, "_Zna"));
}
