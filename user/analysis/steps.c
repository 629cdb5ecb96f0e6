#include "analysis/steps.h"

#include <string.h>

struct known_name {
    char *name;
    enum function_role role;
    guint hash;
};

static void known_name_free(void *data)
{
    g_free(((struct known_name *)data)->name);
    g_free(data);
}

GHashTable *step_names_new(void)
{
    return g_hash_table_new_full(NULL, NULL, NULL, known_name_free);
}

static struct step *step_at(const GArray *steps, size_t index)
{
    return &g_array_index(steps, struct step, index);
}

/* Keyed by the location's address, since the role depends on its file as well. */
static void name_step(struct step *step, const struct profile_location *location, GHashTable *names)
{
    step->location = *location;
    if (!location->function)
        return;
    struct known_name *known = g_hash_table_lookup(names, location);
    if (!known) {
        known = g_new(struct known_name, 1);
        known->name = name_shorten(location->function);
        known->role = name_role(known->name, location->file);
        known->hash = g_str_hash(location->function);
        g_hash_table_insert(names, (void *)location, known);
    }
    step->name = known->name;
    step->role = known->role;
    step->hash = known->hash;
}

static GArray *expand(const struct profile_stack *stack, const char *executable, GHashTable *names)
{
    GArray *steps = g_array_sized_new(false, false, sizeof(struct step), stack->frames->len);
    for (size_t i = 0; i < stack->frames->len; i++) {
        const struct profile_frame *frame = stack->frames->pdata[i];
        for (size_t j = 0; j < MAX(frame->locations->len, 1); j++) {
            struct step step = {
                .frame = frame, .location.line = PROFILE_UNKNOWN, .hash = (guint)frame->offset};
            if (j < frame->locations->len)
                name_step(&step, &g_array_index(frame->locations, struct profile_location, j),
                          names);
            step.own = step.location.file && frame->object &&
                       g_strcmp0(frame->object->path, executable) == 0;
            g_array_append_val(steps, step);
        }
    }
    return steps;
}

/* Without debug symbols, the functions that start main() and threads have no names. */
static bool is_nameless_runtime(const struct step *step)
{
    if (step->name || !step->frame->object)
        return false;
    const char *object = name_of_file(step->frame->object->path);
    return g_str_has_prefix(object, "libc.so") || g_str_has_prefix(object, "libstdc++.so");
}

static void drop_start_up(GArray *steps, bool truncated)
{
    size_t count = 0;
    while (count < steps->len && (count == 0 || step_at(steps, count)->role != ROLE_START_UP))
        if (step_at(steps, count++)->role == ROLE_MAIN)
            break;
    while (!truncated && count > 1 && is_nameless_runtime(step_at(steps, count - 1)))
        count--;
    g_array_set_size(steps, count);
}

static void drop_plumbing(GArray *steps)
{
    const char *via = NULL;
    size_t kept = 0;
    for (size_t i = 0; i < steps->len; i++) {
        struct step step = *step_at(steps, i);
        if (step.role != ROLE_PLUMBING) {
            step.via = kept == 0 ? via : NULL;
            *step_at(steps, kept++) = step;
        } else if (!g_str_has_prefix(step.name, "operator new")) {
            via = step.name;
        }
    }
    if (kept > 0)
        g_array_set_size(steps, kept);
}

static bool is_same_function(const struct step *a, const struct step *b)
{
    if (a->hash != b->hash || a->frame->object != b->frame->object || !a->name != !b->name)
        return false;
    if (!a->name)
        return a->frame->offset == b->frame->offset;
    return strcmp(a->location.function, b->location.function) == 0 &&
           g_strcmp0(a->location.file, b->location.file) == 0;
}

/* Each function stays once, where it is innermost. That covers cycles of any length. */
static void collapse_recursion(GArray *steps)
{
    bool seen[1021] = {0}; /* by hash; it spares most steps the search */
    size_t kept = 0;
    for (size_t i = 0; i < steps->len; i++) {
        bool *maybe_seen = &seen[step_at(steps, i)->hash % G_N_ELEMENTS(seen)];
        size_t first = *maybe_seen ? 0 : kept;
        *maybe_seen = true;
        while (first < kept && !is_same_function(step_at(steps, first), step_at(steps, i)))
            first++;
        if (first < kept)
            step_at(steps, first)->recursive = true;
        else
            *step_at(steps, kept++) = *step_at(steps, i);
    }
    g_array_set_size(steps, kept);
}

/* Of a run of nameless frames in one object, keeps the first, if that brings a name into view. */
static void collapse_nameless(GArray *steps)
{
    size_t named_end = steps->len;
    while (named_end > 0 && !step_at(steps, named_end - 1)->name)
        named_end--;
    size_t kept = 0;
    for (size_t i = 0; i < steps->len; i++) {
        struct step *step = step_at(steps, i);
        struct step *last = kept ? step_at(steps, kept - 1) : NULL;
        if (i < named_end && last && !last->name && !step->name &&
            last->frame->object == step->frame->object)
            last->gap = true;
        else
            *step_at(steps, kept++) = *step;
    }
    g_array_set_size(steps, kept);
}

/* The index of the step with which the program called into a library; 0 if none is known. */
static size_t find_caller(const GArray *steps)
{
    size_t caller = 0;
    for (size_t i = 0; i < steps->len; i++) {
        if (step_at(steps, i)->own)
            return caller ? caller : i;
        if (step_at(steps, i)->role == ROLE_MPI && i + 1 < steps->len)
            caller = i + 1;
    }
    return caller;
}

/* Deep inside a library, the program's call of it says more than the library's next frames. */
static void limit_depth(GArray *steps, size_t depth)
{
    size_t caller = find_caller(steps);
    if (caller >= depth && depth >= 3) {
        step_at(steps, depth - 3)->gap = true;
        g_array_remove_range(steps, depth - 2, caller + 1 - depth);
    }
    if (steps->len > depth) {
        g_array_set_size(steps, depth);
        step_at(steps, depth - 1)->gap = true;
    }
}

GArray *steps_whole(const struct profile_stack *stack, const char *executable, GHashTable *names)
{
    GArray *steps = expand(stack, executable, names);
    drop_start_up(steps, stack->truncated);
    return steps;
}

GArray *steps_from_stack(const struct profile_stack *stack, const char *executable, size_t depth,
                         GHashTable *names)
{
    GArray *steps = steps_whole(stack, executable, names);
    drop_plumbing(steps);
    collapse_recursion(steps);
    if (steps->len > depth)
        collapse_nameless(steps);
    limit_depth(steps, depth);
    return steps;
}

static int merit(const struct step *step)
{
    if (!step->name)
        return 1;
    if (step->role == ROLE_WRAPPER)
        return step->own ? 2 : 0;
    if (step->role == ROLE_MPI)
        return 4;
    return step->own ? 3 : 2;
}

size_t steps_most_telling(const GArray *steps)
{
    size_t best = 0;
    for (size_t i = 1; i < steps->len; i++)
        if (merit(step_at(steps, i)) > merit(step_at(steps, best)))
            best = i;
    return best;
}
