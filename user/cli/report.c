/* `memtrace report`: reads profiles as one job, and writes them in the formats asked for. */
#include "base/error.h"
#include "cli/arguments.h"
#include "cli/commands.h"
#include "cli/inputs.h"
#include "cli/report_output.h"

#include <getopt.h>
#include <stdlib.h>

static const char usage[] =
    "Usage: memtrace report [OPTION...] FILE...\n"
    "Report on profiles. All are read as one job. A FILE can also be a directory or a quoted\n"
    "pattern.\n"
    "\n"
    "      --leaks          list what was still allocated at the end, not the peak\n"
    "      --peak heap|rss  list what was held at the heap's peak (the default) or at the\n"
    "                       peak of resident memory\n"
    "      --format LIST    one or more of the formats below, with commas between\n"
    "  -o, --output PATH    write to a file, whose extension chooses the default format, or\n"
    "                       into a directory, which several formats need\n"
    "      --top N          list N call paths (default: 10 in text, all in JSON)\n"
    "      --rank R         show only MPI rank R\n"
    "      --pid P          show only process P\n"
    "  -h, --help           show this help\n"
    "\n"
    "The exit status is 1 if a file could not be read or written, and 2 for wrong usage.\n"
    "\n"
    "Formats:\n";

struct request {
    struct report_output output;
    struct report_options options;
    struct job_selection selection;
    char **files; /* ends in NULL */
    bool leaks;
    bool help;
};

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
        request->output.path = g_str_equal(optarg, "-") ? NULL : optarg;
        return true;
    case 'K':
        return parse_peak(request, optarg, error);
    case 'F':
        return formats_parse(optarg, request->output.formats, error);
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
    if (request->help)
        return true;
    if (request->output.formats->len == 0)
        g_ptr_array_add(request->output.formats, (void *)format_for_path(request->output.path));
    return optind < argc ? report_output_check(&request->output, error)
                         : fail(error, "name at least one profile to report on");
}

static int report(struct request request)
{
    g_autoptr(Inputs) inputs = inputs_new(request.files, g_strv_length(request.files));
    if (!inputs_read_all(inputs))
        return EXIT_FAILURE;
    const struct profile *profile = inputs->reading.profile;
    g_autoptr(Job) job = job_new(profile, request.selection);
    if (job->processes->len == 0 && profile->processes->len > 0) {
        complain("no process matches --rank or --pid; a report without them lists all");
        return EXIT_FAILURE;
    }
    g_autoptr(GPtrArray) remarks = g_ptr_array_new_with_free_func(g_free);
    request.options.unread = inputs->unread;
    request.options.remarks = remarks;
    bool written = report_output_write(&request.output, inputs->paths, job, &request.options);
    for (size_t i = 0; i < remarks->len; i++)
        complain("%s", (const char *)remarks->pdata[i]);
    return written && inputs->unread->len == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}

static int help(void)
{
    g_autoptr(GString) text = g_string_new(usage);
    for (const struct report_format *format = report_formats; format->name; format++)
        g_string_append_printf(text, "  %-11s %s\n", format->name, format->summary);
    return show_help(text->str);
}

int command_report(int argc, char **argv)
{
    g_autoptr(GPtrArray) formats = g_ptr_array_new();
    struct request request = {.output.formats = formats, .selection = JOB_EVERYTHING};
    g_autoptr(GError) error = NULL;
    if (!parse_arguments(&request, argc, argv, &error))
        return refuse_usage("report", error);
    return request.help ? help() : report(request);
}
