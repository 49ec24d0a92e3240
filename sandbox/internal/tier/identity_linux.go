//go:build cgo

package tier

/*
#define _GNU_SOURCE
#include <fcntl.h>
#include <linux/capability.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static int write_setting(const char *path, const char *text) {
	int fd = open(path, O_WRONLY | O_CLOEXEC);
	return fd < 0 || write(fd, text, strlen(text)) < 0 || close(fd) < 0;
}

// Keep only CAP_SYS_ADMIN, to mount, and CAP_SETPCAP, to drop children's capabilities. The
// broker changes files for other processes, so it must have no rights over files that they
// lack.
static int drop_capabilities(void) {
	const unsigned kept = 1 << CAP_SYS_ADMIN | 1 << CAP_SETPCAP;
	struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
	struct __user_cap_data_struct sets[2] = {{kept, kept, 0}, {0, 0, 0}};
	return syscall(SYS_capset, &header, sets) < 0;
}

// libcontainer can only make the user root, and many tools act differently for
// root or refuse it. So the spawner enters a second user namespace, which maps
// the user back. That also locks every mount made so far. Only a process with
// one thread may do it, hence C, which runs before the Go runtime.
__attribute__((constructor)) static void regain_identity(void) {
	const char *uids = getenv("_SANDBOX_UID_MAP"), *gids = getenv("_SANDBOX_GID_MAP");
	if (uids == NULL || gids == NULL || getpid() != 1)
		return;
	if (unshare(CLONE_NEWUSER | CLONE_NEWNS) < 0 || write_setting("/proc/self/setgroups", "deny") ||
	    write_setting("/proc/self/uid_map", uids) || write_setting("/proc/self/gid_map", gids) || drop_capabilities()) {
		perror("enter the sandbox's inner user namespace");
		_exit(1);
	}
}
*/
import "C"

import (
	"fmt"
	"os"
)

// identityEnv asks the constructor above to give the spawner our ids.
func identityEnv() []string {
	return []string{fmt.Sprintf("_SANDBOX_UID_MAP=%d 0 1", os.Geteuid()), fmt.Sprintf("_SANDBOX_GID_MAP=%d 0 1", os.Getegid())}
}
