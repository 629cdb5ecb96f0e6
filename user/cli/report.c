/* `memtrace report`: reads profiles as one job, and writes them in one format. */
#include "report/report.h"
#include "base/error.h"
#include "cli/arguments.h"
#include "cli/commands.h"
#include "profile/file.h"

#include <errno.h>
#include <getopt.h>
#include <stdlib.h>
#include <sys/stat.h>

#define EXIT_USAGE 2

static const char usage[] =
    "Usage: memtrace report [OPTION...] FILE...\n"
    "Report on profiles. Several files are read as one job.\n"
    "\n"
    "      --leaks          list what was still allocated at the end, not the peak\n"
    "      --peak heap|rss  list what was held at the heap's peak (the default) or at the\n"
    "                       peak of resident memory\n"
    "      --format FORMAT  text (the default) or json\n"
    "  -o, --output FILE    write to FILE, not to standard output\n"
    "      --top N          list N call paths (default: 10 in text, all in JSON)\n"
    "      --rank R         show only MPI rank R\n"
    "      --pid P          show only process P\n"
    "  -h, --help           show this help\n"
    "\n"
    "The exit status is 1 if a file could not be read or written, and 2 for wrong usage.\n";

static const struct format {
    const char *name;
    void (*write)(FILE *out, const struct job *job, const struct report_options *options);
} formats[] = {
    {"text", report_text},
    {"json", report_json},
};

struct request {
    const struct format *format;
    struct report_options options;
    struct job_selection selection;
    const char *output; /* NULL for stdout */
    char **files;       /* ends in NULL */
    bool leaks;
    bool help;
};

static bool parse_format(struct request *request, const char *name, GError **error)
{
    g_autoptr(GString) known = g_string_new(NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(formats); i++) {
        if (g_ascii_strcasecmp(name, formats[i].name) == 0) {
            request->format = &formats[i];
            return true;
        }
        g_string_append_printf(known, "%s%s", i ? ", " : "", formats[i].name);
    }
    return fail(error, "--format takes one of %s, not '%s'", known->str, name);
}

static bool parse_peak(struct request *request, const char *name, GError **error)
{
    bool rss = g_ascii_strcasecmp(name, "rss") == 0;
    request->options.moment = rss ? AT_RSS_PEAK : AT_HEAP_PEAK;
    return rss || g_ascii_strcasecmp(name, "heap") == 0 ||
           fail(error, "--peak takes heap or rss, not '%s'", name);
}

/* `word` is the argument that getopt read last. */
static bool parse_option(struct request *request, int option, const char *word, GError **error)
{
    int64_t top = 0;
    switch (option) {
    case 'L':
        return request->leaks = true;
    case 'h':
        return request->help = true;
    case 'o':
        request->output = g_str_equal(optarg, "-") ? NULL : optarg;
        return true;
    case 'K':
        return parse_peak(request, optarg, error);
    case 'F':
        return parse_format(request, optarg, error);
    case 'R':
        return argument_number("--rank", optarg, 0, &request->selection.rank, error);
    case 'P':
        return argument_number("--pid", optarg, 1, &request->selection.pid, error);
    case 'T':
        if (!argument_number("--top", optarg, 1, &top, error))
            return false;
        request->options.top = top;
        return true;
    default:
        return argument_refuse(option, word, error);
    }
}

static bool parse_arguments(struct request *request, int argc, char **argv, GError **error)
{
    static const struct option options[] = {
        {"leaks", no_argument, NULL, 'L'},
        {"peak", required_argument, NULL, 'K'},
        {"format", required_argument, NULL, 'F'},
        {"output", required_argument, NULL, 'o'},
        {"top", required_argument, NULL, 'T'},
        {"rank", required_argument, NULL, 'R'},
        {"pid", required_argument, NULL, 'P'},
        {"help", no_argument, NULL, 'h'},
        {0},
    };
    for (int option = 0; (option = getopt_long(argc, argv, ":ho:", options, NULL)) != -1;)
        if (!parse_option(request, option, argv[optind - 1], error))
            return false;
    if (request->leaks)
        request->options.moment = AT_END;
    request->files = argv + optind;
    return request->help || optind < argc || fail(error, "name at least one profile to report on");
}

static bool is_same_file(const char *path, const char *other)
{
    struct stat a;
    struct stat b;
    return stat(path, &a) == 0 && stat(other, &b) == 0 && a.st_dev == b.st_dev &&
           a.st_ino == b.st_ino;
}

static bool finish_stream(FILE *out, const char *name, GError **error)
{
    /* After a write that failed earlier, closing can succeed, and errno is still that write's. */
    bool failed = ferror(out);
    failed |= fclose(out) != 0;
    return !failed || fail_errno(error, errno, "cannot write %s", name);
}

static bool write_report(const struct request *request, const struct profile *profile,
                         GError **error)
{
    g_autoptr(Job) job = job_new(profile, request->selection);
    if (job->processes->len == 0 && profile->processes->len > 0)
        return fail(error, "no process matches --rank or --pid; a report without them lists all");
    const char *path = request->output;
    for (char **file = request->files; path && *file; file++)
        if (is_same_file(path, *file))
            return fail(error, "the report would overwrite the profile %s; choose another -o",
                        path);
    FILE *out = path ? fopen(path, "we") : stdout;
    if (!out)
        return fail_errno(error, errno, "cannot write %s", path);
    request->format->write(out, job, &request->options);
    return finish_stream(out, path ? path : "to standard output", error);
}

static int report(struct request request)
{
    g_autoptr(Profile) profile = profile_new();
    g_autoptr(GPtrArray) unread = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GError) error = NULL;
    for (char **file = request.files; *file; file++) {
        if (!profile_read(profile, *file, &error)) {
            complain("%s", error->message);
            g_ptr_array_add(unread, g_strdup(error->message));
            g_clear_error(&error);
        }
    }
    if (unread->len == g_strv_length(request.files))
        return EXIT_FAILURE;
    request.options.unread = unread;
    if (!write_report(&request, profile, &error)) {
        complain("%s", error->message);
        return EXIT_FAILURE;
    }
    return unread->len ? EXIT_FAILURE : EXIT_SUCCESS;
}

int command_report(int argc, char **argv)
{
    struct request request = {.format = formats, .selection = JOB_EVERYTHING};
    g_autoptr(GError) error = NULL;
    if (!parse_arguments(&request, argc, argv, &error)) {
        complain("%s; see memtrace report --help", error->message);
        return EXIT_USAGE;
    }
    if (!request.help)
        return report(request);
    return fputs(usage, stdout) < 0 || fflush(stdout) != 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
