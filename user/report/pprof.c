/*
 * Protocol buffers that follow each other read as one, with their lists joined. So each string,
 * function and sample is written as a Profile of its own when it is first needed, and a job of any
 * size streams.
 */
#include "report/pprof.h"

#include "analysis/weights.h"
#include "base/error.h"
#include "base/terminal.h"
#include "report/sentences.h"
#include "report/words.h"

#include <errno.h>
#include <inttypes.h>
#include <pprof.pb-c.h>
#include <unistd.h>
#include <zlib.h>

static const struct sample_type {
    const char *name;
    const char *unit;
    size_t field; /* of struct profile_site */
} sample_types[] = {
    {"alloc_objects", "count", offsetof(struct profile_site, allocations)},
    {"alloc_space", "bytes", offsetof(struct profile_site, allocated_bytes)},
    {"inuse_objects", "count", offsetof(struct profile_site, live_blocks)},
    {"inuse_space", "bytes", offsetof(struct profile_site, live_bytes)},
    {"peak_space", "bytes", offsetof(struct profile_site, peak_bytes)},
    {"rss_peak_space", "bytes", offsetof(struct profile_site, rss_peak_bytes)},
    {"lost_space", "bytes", offsetof(struct profile_site, lost_bytes)},
};
enum {
    TYPE_LIVE = 3,
    TYPE_HEAP_PEAK,
    TYPE_RSS_PEAK,
    TYPE_LOST,
    TYPE_COUNT
};

struct writer {
    ProtobufCBuffer buffer;
    gzFile file;
    struct page *page;
    size_t types;
    /* Each gives the number under which its keys were written. */
    GHashTable *strings;
    GHashTable *functions;
    GHashTable *mappings;
    GHashTable *locations;
};

static void append(ProtobufCBuffer *buffer, size_t length, const uint8_t *data)
{
    gzfwrite(data, 1, length, ((struct writer *)buffer)->file);
}

/* Writes a Profile with one element in one of its lists. */
#define WRITE(writer, list, element)                                                               \
    do {                                                                                           \
        Pprof__Profile part = PPROF__PROFILE__INIT;                                                \
        part.n_##list = 1;                                                                         \
        part.list = (typeof(*part.list)[]){element};                                               \
        pprof__profile__pack_to_buffer(&part, &(writer)->buffer);                                  \
    } while (0)

/* Numbers keys from 1. Returns whether this one is new. */
static bool number(GHashTable *numbers, const void *key, uint64_t *id)
{
    *id = GPOINTER_TO_SIZE(g_hash_table_lookup(numbers, key));
    if (*id)
        return false;
    *id = g_hash_table_size(numbers) + 1;
    g_hash_table_insert(numbers, (void *)key, GSIZE_TO_POINTER(*id));
    return true;
}

/* pprof prints its strings as they are, so they are escaped for a terminal. */
static int64_t string_id(struct writer *writer, const char *text)
{
    if (!text || !*text)
        return 0;
    g_autofree char *escaped = terminal_escape(text);
    char *kept = g_string_chunk_insert_const(writer->page->scratch, escaped);
    uint64_t id = 0;
    if (number(writer->strings, kept, &id))
        WRITE(writer, string_table, kept);
    return (int64_t)id;
}

static uint64_t function_id(struct writer *writer, const char *name, const char *full_name,
                            const char *file)
{
    Pprof__Function function = PPROF__FUNCTION__INIT;
    function.name = string_id(writer, name);
    function.system_name = string_id(writer, full_name);
    function.filename = string_id(writer, file);
    g_autofree char *key = g_strdup_printf("%" PRId64 " %" PRId64 " %" PRId64, function.name,
                                           function.system_name, function.filename);
    if (number(writer->functions, g_string_chunk_insert_const(writer->page->scratch, key),
               &function.id))
        WRITE(writer, function, &function);
    return function.id;
}

/* The flags keep pprof from looking for the binaries. Addresses are as linked. */
static uint64_t mapping_id(struct writer *writer, const struct profile_object *object)
{
    Pprof__Mapping mapping = PPROF__MAPPING__INIT;
    if (object && number(writer->mappings, object, &mapping.id)) {
        mapping.memory_limit = UINT64_MAX;
        mapping.filename = string_id(writer, object->path);
        mapping.build_id = string_id(writer, object->build_id);
        mapping.has_functions = mapping.has_filenames = true;
        mapping.has_line_numbers = mapping.has_inline_frames = true;
        WRITE(writer, mapping, &mapping);
    }
    return mapping.id;
}

static Pprof__Line line_of(struct writer *writer, const struct profile_frame *frame, size_t index)
{
    struct step step = {.frame = frame};
    if (index < frame->locations->len)
        step.location = g_array_index(frame->locations, struct profile_location, index);
    g_autofree char *name = step.location.function ? name_shorten(step.location.function) : NULL;
    step.name = name;
    Pprof__Line line = PPROF__LINE__INIT;
    line.function_id = function_id(writer, words_step(writer->page, &step), step.location.function,
                                   step.location.file);
    line.line = MAX(step.location.line, 0);
    return line;
}

/* A NULL frame stands for the callers that a stack lacks. */
static uint64_t location_id(struct writer *writer, const struct profile_frame *frame)
{
    Pprof__Location location = PPROF__LOCATION__INIT;
    if (!number(writer->locations, frame, &location.id))
        return location.id;
    location.n_line = frame ? MAX(frame->locations->len, 1) : 1;
    g_autofree Pprof__Line *lines = g_new(Pprof__Line, location.n_line);
    g_autofree Pprof__Line **pointers = location.line = g_new(Pprof__Line *, location.n_line);
    for (size_t i = 0; i < location.n_line; i++) {
        lines[i] = frame ? line_of(writer, frame, i) : (Pprof__Line)PPROF__LINE__INIT;
        pointers[i] = &lines[i];
    }
    if (frame) {
        location.mapping_id = mapping_id(writer, frame->object);
        location.address = frame->offset;
    } else {
        lines->function_id = function_id(writer, "[unknown callers]", NULL, NULL);
    }
    WRITE(writer, location, &location);
    return location.id;
}

/* Mappings count only at the resident peak, as in the other formats. */
static void write_sample(struct writer *writer, const struct profile_site *site,
                         const GPtrArray *labels)
{
    int64_t values[TYPE_COUNT] = {0};
    for (size_t i = 0; i < writer->types; i++)
        if (site->kind == SITE_HEAP || i == TYPE_RSS_PEAK)
            values[i] = MAX(G_STRUCT_MEMBER(int64_t, site, sample_types[i].field), 0);
    if (site->keeper != KEEPER_PROGRAM)
        values[TYPE_LOST] = 0;
    const GPtrArray *frames = site->stack->frames;
    Pprof__Sample sample = PPROF__SAMPLE__INIT;
    sample.n_location_id = frames->len + (site->stack->truncated || frames->len == 0);
    g_autofree uint64_t *ids = sample.location_id = g_new(uint64_t, sample.n_location_id);
    for (size_t i = 0; i < sample.n_location_id; i++)
        ids[i] = location_id(writer, i < frames->len ? frames->pdata[i] : NULL);
    sample.n_value = writer->types;
    sample.value = values;
    sample.n_label = labels->len;
    sample.label = (Pprof__Label **)labels->pdata;
    WRITE(writer, sample, &sample);
}

static void add_label(struct writer *writer, GPtrArray *labels, const char *key, const char *value)
{
    Pprof__Label label = PPROF__LABEL__INIT;
    label.key = string_id(writer, key);
    label.str = string_id(writer, value);
    if (label.str)
        g_ptr_array_add(labels, g_memdup2(&label, sizeof label));
}

/* Numbers are text too: pprof drops a numeric label of 0, and would lose rank 0. */
static GPtrArray *labels_of(struct writer *writer, const struct profile_process *process,
                            enum site_kind kind)
{
    GPtrArray *labels = g_ptr_array_new_with_free_func(g_free);
    add_label(writer, labels, "kind", kind == SITE_HEAP ? "heap" : "mmap");
    add_label(writer, labels, "host", process->run->host);
    add_label(writer, labels, "pid", page_format(writer->page, "%" PRId64, process->pid));
    if (process->rank >= 0)
        add_label(writer, labels, "rank", page_format(writer->page, "%" PRId64, process->rank));
    if (process->heap->estimated)
        add_label(writer, labels, "estimated", "yes");
    return labels;
}

static void write_process(struct writer *writer, const struct profile_process *process)
{
    g_autoptr(GPtrArray) heap = labels_of(writer, process, SITE_HEAP);
    g_autoptr(GPtrArray) mapped = labels_of(writer, process, SITE_MMAP);
    for (size_t i = 0; i < process->heap->sites->len; i++) {
        const struct profile_site *site =
            &g_array_index(process->heap->sites, struct profile_site, i);
        write_sample(writer, site, site->kind == SITE_HEAP ? heap : mapped);
    }
}

/* pprof takes the first mapping for the program. */
static void write_main_mapping(struct writer *writer, const struct job *job)
{
    const struct profile_process *first = job->principal->pdata[0];
    for (size_t i = 0; i < job->profile->objects->len; i++) {
        const struct profile_object *object = job->profile->objects->pdata[i];
        if (g_strcmp0(object->path, first->executable) == 0) {
            mapping_id(writer, object);
            return;
        }
    }
}

static void write_header(struct writer *writer, const struct job *job,
                         const struct report_options *options)
{
    const struct profile_process *first = job->principal->pdata[0];
    WRITE(writer, string_table, "");
    for (size_t i = 0; i < writer->types; i++) {
        Pprof__ValueType type = PPROF__VALUE_TYPE__INIT;
        type.type = string_id(writer, sample_types[i].name);
        type.unit = string_id(writer, sample_types[i].unit);
        WRITE(writer, sample_type, &type);
    }
    g_autoptr(GPtrArray) comments = sentences_new(job, options, SENTENCES_CAVEATS);
    g_ptr_array_insert(comments, 0, g_strconcat("memtrace: ", words_command(first), NULL));
    for (size_t i = 0; i < comments->len; i++)
        WRITE(writer, comment, string_id(writer, comments->pdata[i]));

    size_t shown = options->moment == AT_RSS_PEAK ? TYPE_RSS_PEAK : TYPE_HEAP_PEAK;
    if (options->moment == AT_END)
        shown = writer->types > TYPE_LOST ? TYPE_LOST : TYPE_LIVE;
    Pprof__Profile header = PPROF__PROFILE__INIT;
    header.time_nanos = first->run->start_unix_ns;
    header.duration_nanos = job->duration_ns;
    header.default_sample_type = string_id(writer, sample_types[shown].name);
    pprof__profile__pack_to_buffer(&header, &writer->buffer);
    write_main_mapping(writer, job);
}

/* pprof has no value for unknown, so lost bytes are there only if they are known throughout. */
static size_t count_types(const struct job *job)
{
    size_t types = 0;
    for (size_t i = 0; i < job->principal->len; i++) {
        const struct profile_process *process = job->principal->pdata[i];
        if (!process->heap)
            continue;
        if (!measure_is_known(process, MEASURE_LOST))
            return TYPE_LOST;
        types = TYPE_COUNT;
    }
    return types;
}

bool report_pprof(FILE *out, const struct job *job, const struct report_options *options,
                  GError **error)
{
    size_t types = count_types(job);
    if (!types)
        return fail(error, "pprof needs a profile of the heap, which was not traced");
    gzFile file = gzdopen(dup(fileno(out)), "w");
    if (!file)
        return fail_errno(error, errno, "cannot write the pprof profile");
    g_autoptr(GHashTable) strings = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) functions = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) mappings = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) locations = g_hash_table_new(NULL, NULL);
    struct writer writer = {{append}, file,      page_new(out), types,
                            strings,  functions, mappings,      locations};
    write_header(&writer, job, options);
    for (size_t i = 0; i < job->principal->len; i++)
        if (((const struct profile_process *)job->principal->pdata[i])->heap)
            write_process(&writer, job->principal->pdata[i]);
    page_finish(writer.page, out);
    return gzclose(file) == Z_OK || fail_errno(error, errno, "cannot write the pprof profile");
}
