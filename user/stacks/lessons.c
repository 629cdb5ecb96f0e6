#include "stacks/lessons.h"

struct lessons {
    struct rules *rules;
    uint64_t salt;
    GHashTable *subjects; /* by the mapping's start, or 0 */
};

struct subject {
    struct mapping mapping;
    GHashTable *addresses;
};

static void free_subject(void *subject)
{
    g_hash_table_unref(((struct subject *)subject)->addresses);
    g_free(subject);
}

struct lessons *lessons_new(struct rules *rules)
{
    struct lessons *lessons = g_new(struct lessons, 1);
    *lessons = (struct lessons){rules, rules_new_salt(rules),
                                g_hash_table_new_full(NULL, NULL, NULL, free_subject)};
    return lessons;
}

void lessons_free(struct lessons *lessons)
{
    g_hash_table_unref(lessons->subjects);
    g_free(lessons);
}

uint64_t lessons_salt(const struct lessons *lessons)
{
    return lessons->salt;
}

void lessons_teach(struct lessons *lessons, const struct mappings *mappings, uint64_t address,
                   struct unwind_rule rule)
{
    if (!rules_put(lessons->rules, lessons->salt, address, rule))
        return;
    const struct mapping *mapping = mappings_find(mappings, address);
    void *start = GSIZE_TO_POINTER(mapping ? mapping->start : 0);
    struct subject *subject = g_hash_table_lookup(lessons->subjects, start);
    if (!subject) {
        subject = g_new(struct subject, 1);
        *subject = (struct subject){mapping ? *mapping : (struct mapping){0},
                                    g_hash_table_new(NULL, NULL)};
        g_hash_table_insert(lessons->subjects, start, subject);
    }
    g_hash_table_add(subject->addresses, GSIZE_TO_POINTER(address));
}

static bool still_holds(const struct subject *subject, const struct mappings *mappings)
{
    const struct mapping *now = mappings_find(mappings, subject->mapping.start);
    return now && now->object == subject->mapping.object && now->bias == subject->mapping.bias &&
           now->end == subject->mapping.end;
}

void lessons_revise(struct lessons *lessons, const struct mappings *mappings)
{
    GHashTableIter subjects, addresses;
    g_hash_table_iter_init(&subjects, lessons->subjects);
    for (struct subject *subject; g_hash_table_iter_next(&subjects, NULL, (void **)&subject);) {
        if (still_holds(subject, mappings))
            continue;
        g_hash_table_iter_init(&addresses, subject->addresses);
        for (void *address; g_hash_table_iter_next(&addresses, &address, NULL);)
            rules_remove(lessons->rules, lessons->salt, GPOINTER_TO_SIZE(address));
        g_hash_table_iter_remove(&subjects);
    }
}
