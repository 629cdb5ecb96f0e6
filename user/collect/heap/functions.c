#include "collect/heap/functions.h"

#include "binary/syscalls.h"
#include "heap_records.h"

static const struct {
    const char *name;
    enum heap_call call;
    unsigned arguments;
} allocators[] = {
    {"malloc", CALL_MALLOC, 1},
    {"calloc", CALL_CALLOC, 2},
    {"realloc", CALL_REALLOC, 2},
    {"reallocarray", CALL_REALLOCARRAY, 3},
    {"posix_memalign", CALL_POSIX_MEMALIGN, 3},
    {"aligned_alloc", CALL_MEMALIGN, 2},
    {"memalign", CALL_MEMALIGN, 2},
    {"valloc", CALL_MALLOC, 1},
    {"pvalloc", CALL_MALLOC, 1},
};

static const struct {
    const char *name;
    enum heap_record_type type;
} mappers[] = {{"mmap", HEAP_MMAP}, {"munmap", HEAP_MUNMAP}, {"mremap", HEAP_MREMAP}};

static bool find_into(struct plan *plan, const char *name, GArray *list, struct symbol *function)
{
    if (!object_find_symbol(plan->object, name, function))
        return false;
    g_array_append_vals(list, function, 1);
    return true;
}

static void plan_allocator(struct plan *plan, struct heap_functions *functions)
{
    struct probe_group *frees = plan_add_group(plan, "heap_free", 0);
    struct probe_group *returns = plan_add_group(plan, "heap_return", 0);
    struct probe_group *entries = plan_add_group(plan, "heap_enter", 0);
    struct symbol function;
    if (find_into(plan, "free", functions->own_mappings, &function)) {
        struct probe_needs needs = {.arguments = 1};
        group_add_probe(frees, placement_choose(plan->object, &function, needs).address, 0);
    }
    for (size_t i = 0; i < G_N_ELEMENTS(allocators); i++) {
        if (!find_into(plan, allocators[i].name, functions->own_mappings, &function))
            continue;
        struct probe_needs needs = {allocators[i].arguments, .stack_pointer = true};
        uint64_t address = placement_choose(plan->object, &function, needs).address;
        group_add_probe(returns, address, 0);
        group_add_probe(entries, address, allocators[i].call);
    }
    functions->has_allocator = entries->probes->len;
}

static void probe_syscalls(struct plan *plan, struct probe_group *group,
                           const struct symbol *function, uint32_t cookie)
{
    g_autoptr(GArray) addresses = syscalls_probe_addresses(plan->object, function);
    for (unsigned i = 0; i < addresses->len; i++)
        group_add_probe(group, g_array_index(addresses, uint64_t, i), cookie);
}

/*
 * Open MPI and UCX overwrite the first 13 bytes of these functions with a jump, and put them back
 * later. A breakpoint there would be saved and restored with them, perhaps after memtrace has gone,
 * and kill the target. So the probes stand after the system call, beyond those bytes. The
 * replacements go through syscall(), which is too dear to probe unless that has happened.
 */
static void plan_mappers(struct plan *plan, struct heap_functions *functions)
{
    struct probe_group *direct = plan_add_group(plan, "heap_mapped", 0);
    struct symbol function;
    for (size_t i = 0; i < G_N_ELEMENTS(mappers); i++)
        if (find_into(plan, mappers[i].name, functions->mappers, &function))
            probe_syscalls(plan, direct, &function, mappers[i].type);
    if (!direct->probes->len || !object_find_symbol(plan->object, "syscall", &function))
        return;
    probe_syscalls(plan, plan_add_group(plan, "heap_mapped", WHEN_MMAP_IS_REWRITTEN), &function,
                   HEAP_ANY_SYSCALL);
    struct probe_needs needs = {.arguments = 1};
    group_add_probe(plan_add_group(plan, "heap_syscall", WHEN_MMAP_IS_REWRITTEN),
                    placement_choose(plan->object, &function, needs).address, 0);
}

struct heap_functions *heap_functions_plan(struct plan *plan)
{
    struct heap_functions *functions = g_new0(struct heap_functions, 1);
    functions->mappers = g_array_new(false, false, sizeof(struct symbol));
    functions->own_mappings = g_array_new(false, false, sizeof(struct symbol));
    plan_allocator(plan, functions);
    plan_mappers(plan, functions);
    struct symbol function;
    find_into(plan, "pthread_create", functions->own_mappings, &function);
    /* Every operator new and new[] at global scope, and nothing else, is mangled so. */
    functions->operators = object_functions(plan->object, "_Zn");
    return functions;
}

void heap_functions_free(struct heap_functions *functions)
{
    g_array_unref(functions->mappers);
    g_array_unref(functions->own_mappings);
    g_array_unref(functions->operators);
    g_free(functions);
}

bool functions_contain(const GArray *functions, uint64_t address)
{
    for (unsigned i = 0; i < functions->len; i++) {
        const struct symbol *function = &g_array_index(functions, struct symbol, i);
        if (address - function->address < function->size)
            return true;
    }
    return false;
}
