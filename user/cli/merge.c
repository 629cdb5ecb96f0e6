/* `memtrace merge`: makes one profile of many, with one of them in memory at a time. */
#include "base/error.h"
#include "base/symlinks.h"
#include "cli/arguments.h"
#include "cli/commands.h"
#include "cli/inputs.h"

#include <errno.h>
#include <getopt.h>
#include <stdlib.h>
#include <sys/stat.h>

static const char usage[] =
    "Usage: memtrace merge -o OUTPUT FILE...\n"
    "Make one profile of many. A FILE can also be a directory or a quoted pattern.\n"
    "\n"
    "  -o, --output OUTPUT  the new profile; its directory is made if need be\n"
    "  -h, --help           show this help\n"
    "\n"
    "A file that cannot be read is named and left out, and the exit status is then 1.\n";

/* `merge -o *.memtrace` must not cost the first of them. */
static bool check_output(const char *output, const struct inputs *inputs, GError **error)
{
    struct stat old;
    if (stat(output, &old) != 0 || !S_ISREG(old.st_mode) || old.st_size == 0 ||
        argument_is_among(output, inputs->paths))
        return true;
    return fail(error, "%s exists; remove it, or name it as a FILE too to keep what it has",
                output);
}

static bool merge(struct inputs *inputs, const char *output, GError **error)
{
    g_autofree char *directory = g_path_get_dirname(output);
    if (!symlinks_check(output, error))
        return false;
    if (g_mkdir_with_parents(directory, 0777) != 0)
        return fail_errno(error, errno, "cannot make the directory %s", directory);
    g_autoptr(ProfileWriter) writer =
        check_output(output, inputs, error) ? profile_writer_open(output, error) : NULL;
    if (!writer)
        return false;
    for (size_t i = 0; i < inputs->paths->len; i++) {
        inputs_read(inputs, i);
        if (!profile_writer_drain(writer, inputs->reading.profile, error))
            return false;
    }
    if (inputs->read == 0)
        return fail(error, "there is nothing to merge");
    if (inputs->unread->len > 0 && argument_is_among(output, inputs->paths))
        return fail(error, "%s is one of the files, and stays as it is until all can be read",
                    output);
    /* Whoever reads the merged file later cannot see this command's complaints. */
    g_autoptr(GPtrArray) notes = g_ptr_array_new_with_free_func(g_free);
    for (size_t i = 0; i < inputs->unread->len; i++)
        g_ptr_array_add(
            notes, g_strconcat("The merge is incomplete: ", inputs->unread->pdata[i], ".", NULL));
    return profile_writer_finish(writer, notes, error);
}

int command_merge(int argc, char **argv)
{
    static const struct option options[] = {
        {"output", required_argument, NULL, 'o'}, {"help", no_argument, NULL, 'h'}, {0}};
    const char *output = NULL;
    g_autoptr(GError) error = NULL;
    for (int option = 0;
         !error && (option = getopt_long(argc, argv, ":ho:", options, NULL)) != -1;) {
        if (option == 'h')
            return show_help(usage);
        if (option == 'o')
            output = optarg;
        else
            argument_refuse(option, argv[optind - 1], &error);
    }
    if (!error && (!output || optind == argc))
        fail(&error, "name the new profile with -o, and at least one to merge");
    if (error || !output)
        return refuse_usage("merge", error);
    g_autoptr(Inputs) inputs = inputs_new(argv + optind, argc - optind);
    if (!merge(inputs, output, &error))
        complain("%s", error->message);
    return error || inputs->unread->len ? EXIT_FAILURE : EXIT_SUCCESS;
}
