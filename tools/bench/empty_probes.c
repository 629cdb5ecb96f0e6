/*
 * empty_probes classic|floor COMMAND...: runs the command with probes that do nothing on malloc's
 * entry and return and on free. "classic" has them at the functions' starts, as most tracers do.
 * "floor" moves the one on free to an instruction that the kernel emulates.
 */
#include "binary/placement.h"
#include "broker/server/links.h"

#include <bpf/bpf.h>
#include <dlfcn.h>
#include <err.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static int load_empty_program(enum bpf_attach_type type)
{
    static const struct bpf_insn code[] = {{.code = BPF_ALU64 | BPF_MOV | BPF_K},
                                           {.code = BPF_JMP | BPF_EXIT}};
    LIBBPF_OPTS(bpf_prog_load_opts, options, .expected_attach_type = type);
    return bpf_prog_load(BPF_PROG_TYPE_KPROBE, NULL, "GPL", code, G_N_ELEMENTS(code), &options);
}

static struct object *open_libc(void)
{
    Dl_info found;
    if (!dladdr((void *)getpid, &found))
        errx(1, "cannot find the C library");
    g_autoptr(GError) error = NULL;
    struct object *libc =
        object_open(open(found.dli_fname, O_RDONLY | O_CLOEXEC), found.dli_fname, &error);
    if (!libc)
        errx(1, "%s", error->message);
    return libc;
}

static uint64_t probe_offset(struct object *libc, const char *name, bool moved)
{
    struct symbol function;
    if (!object_find_symbol(libc, name, &function))
        errx(1, "the C library has no %s", name);
    uint64_t address = function.address, offset = 0;
    if (moved)
        address = placement_choose(libc, &function, (struct probe_needs){.arguments = 1}).address;
    object_file_offset(libc, address, &offset);
    return offset;
}

/* By the method that memtrace would choose. The probe lasts until this process ends. */
static void attach(pid_t pid, struct object *libc, uint64_t offset, bool at_return)
{
    uint64_t cookie = 0;
    struct multi_link link = {
        .program = load_empty_program((enum bpf_attach_type)ATTACH_TYPE_UPROBE_MULTI),
        .pid = pid,
        .path = object_path(libc),
        .at_return = at_return,
        .count = 1,
        .offsets = &offset,
        .cookies = &cookie,
    };
    if (links_create_multi(&link) >= 0)
        return;
    link.program = load_empty_program(0);
    if (links_create_perf(&link, 0) < 0)
        err(1, "cannot attach a probe");
}

int main(int argc, char **argv)
{
    if (argc < 3)
        errx(2, "usage: empty_probes classic|floor COMMAND...");
    int gate[2];
    if (pipe2(gate, O_CLOEXEC) < 0)
        err(1, "pipe");
    pid_t child = fork();
    if (child < 0)
        err(1, "fork");
    if (child == 0) {
        char go;
        close(gate[1]);
        if (read(gate[0], &go, 1) == 1)
            execvp(argv[2], argv + 2);
        _exit(127);
    }

    struct object *libc = open_libc();
    attach(child, libc, probe_offset(libc, "malloc", false), false);
    attach(child, libc, probe_offset(libc, "malloc", false), true);
    attach(child, libc, probe_offset(libc, "free", g_str_equal(argv[1], "floor")), false);
    int status;
    if (write(gate[1], "", 1) != 1 || waitpid(child, &status, 0) < 0)
        err(1, "cannot run %s", argv[2]);
    return status != 0;
}
