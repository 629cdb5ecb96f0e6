/* What a function's name tells about its place in a stack. */
#pragma once

#include <stdbool.h>

/*
 * A demangled C++ name without return type, template arguments, parameters and qualifiers, for
 * g_free(). Other names stay as they are.
 */
char *name_shorten(const char *function);

enum function_role {
    ROLE_ORDINARY,
    ROLE_MAIN,
    ROLE_START_UP, /* runs main() or a thread's function */
    ROLE_PLUMBING, /* operator new, and the C++ and Rust standard libraries */
    ROLE_WRAPPER,  /* named like an allocator, so its caller says more than it does */
    ROLE_MPI,      /* an entry point of the MPI library */
};

/* `name` is a short one. `file` may be NULL. */
enum function_role name_role(const char *name, const char *file);

/* The part of `path` after its last slash. */
const char *name_of_file(const char *path);
