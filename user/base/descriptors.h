/* Keeps the last few descriptors free, to read /proc and to write the profile. */
#pragma once

#include <errno.h>
#include <sys/resource.h>
#include <unistd.h>

#define SPARE_DESCRIPTORS 32

/* For the result of an open that is to last. Returns it, or closes it and fails with EMFILE. */
static inline int descriptor_keep(int fd)
{
    struct rlimit files;
    if (fd < 0 || getrlimit(RLIMIT_NOFILE, &files) != 0 ||
        (rlim_t)fd + SPARE_DESCRIPTORS < files.rlim_cur)
        return fd;
    close(fd);
    errno = EMFILE;
    return -1;
}
