#include "binary/globals.h"

#include "binary/names.h"
#include "binary/object_internal.h"

bool globals_find(struct object *object, uint64_t address, struct global *global)
{
    struct symbol symbol;
    if (!object_symbol_covering(object, address, &symbol) || !*symbol.name)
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
