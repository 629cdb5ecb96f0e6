/* What a process is called inside its container. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

/* Its pid in its own PID namespace. PROFILE_UNKNOWN if that is memtrace's. */
int64_t container_inner_pid(pid_t pid);

/* The id that Docker, containerd, CRI-O or Podman put in its cgroup's name, for g_free(); or NULL.
 */
char *container_id(pid_t pid);
