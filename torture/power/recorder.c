// Preloaded into the server under test and its children. It appends every call that changes a file
// under TORTURE_ROOT to TORTURE_TRACE, in the order in which they took effect. trace.ts reads that.
// For Linux with glibc.

#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <time.h>
#include <unistd.h>

#define REAL(name) ({ static __typeof__(name) *real; real ?: (real = dlsym(RTLD_NEXT, #name)); })

// A flush takes a while, so that an answer which does not wait for it comes first.
#define FLUSH_MICROSECONDS 3000

static const char *root;
static int trace = -1;
static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;

__attribute__((constructor)) static void attach(void) {
  root = strdup(getenv("TORTURE_ROOT"));
  trace = REAL(open64)(getenv("TORTURE_TRACE"), O_WRONLY | O_APPEND | O_CLOEXEC);
  prctl(PR_SET_PDEATHSIG, SIGKILL);
}

static bool watched(const char *path) { return trace >= 0 && strncmp(path, root, strlen(root) - 1) == 0; }

static bool watched_fd(int fd, char *path) {
  char link[32];
  snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
  ssize_t length = readlink(link, path, PATH_MAX - 1);
  path[length > 0 ? length : 0] = 0;
  return watched(path);
}

static void enter(void) { pthread_mutex_lock(&turn); flock(trace, LOCK_EX); }
static void leave(void) { int kept = errno; flock(trace, LOCK_UN); pthread_mutex_unlock(&turn); errno = kept; }

static void record(const char *call, long a, long b, long c, const void *data, size_t size) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  char line[160];
  int length = snprintf(line, sizeof line, "%s %ld %ld %ld %ld %zu\n", call,
                        now.tv_sec * 1000000L + now.tv_nsec / 1000, a, b, c, size);
  struct iovec parts[] = {{line, length}, {(void *)data, size}};
  REAL(writev)(trace, parts, 2);
}

static long inode_of(const char *path) { struct stat file; return lstat(path, &file) == 0 ? file.st_ino : 0; }
static long inode_of_fd(int fd) { struct stat file; return fstat(fd, &file) == 0 ? file.st_ino : 0; }
static const char *name_of(const char *path) { return strrchr(path, '/') + 1; }

static long parent_of(const char *path) {
  char parent[PATH_MAX];
  snprintf(parent, sizeof parent, "%.*s.", (int)(name_of(path) - path), path);
  return inode_of(parent);
}

// The name, and after a NUL a second text.
static void record_names(const char *call, long a, long b, long c, const char *one, const char *other) {
  char names[2 * PATH_MAX];
  record(call, a, b, c, names, snprintf(names, sizeof names, "%s%c%s", one, 0, other));
}

static void record_entry(const char *call, const char *path, const char *target) {
  struct stat file;
  lstat(path, &file);
  record_names(call, parent_of(path), file.st_ino, file.st_mode, name_of(path), target);
}

#define ON_PATH(name, parameters, arguments, note) \
  int name parameters { \
    if (!watched(path)) return REAL(name) arguments; \
    enter(); \
    int result = REAL(name) arguments; \
    if (result == 0) note; \
    leave(); \
    return result; \
  }

ON_PATH(mkdir, (const char *path, mode_t mode), (path, mode), record_entry("create", path, ""))
ON_PATH(symlink, (const char *target, const char *path), (target, path), record_entry("create", path, target))
ON_PATH(link, (const char *from, const char *path), (from, path), record_entry("link", path, ""))
ON_PATH(unlink, (const char *path), (path), record_names("remove", parent_of(path), 0, 0, name_of(path), ""))
ON_PATH(rmdir, (const char *path), (path), record_names("remove", parent_of(path), 0, 0, name_of(path), ""))
ON_PATH(chmod, (const char *path, mode_t mode), (path, mode), record("chmod", inode_of(path), mode, 0, "", 0))
ON_PATH(rename, (const char *from, const char *path), (from, path),
        record_names("rename", parent_of(from), parent_of(path), 0, name_of(from), name_of(path)))

#define ON_FD(type, name, parameters, arguments, note) \
  type name parameters { \
    char path[PATH_MAX]; \
    if (!watched_fd(fd, path)) return REAL(name) arguments; \
    enter(); \
    type result = REAL(name) arguments; \
    if (result >= 0) note; \
    leave(); \
    return result; \
  }

// With a negative `at`, the data ends at the descriptor's position.
static void record_write(int fd, const struct iovec *parts, ssize_t written, off_t at) {
  if (at < 0) at = lseek(fd, 0, SEEK_CUR) - written;
  for (; written > 0; parts++) {
    ssize_t size = (ssize_t)parts->iov_len < written ? (ssize_t)parts->iov_len : written;
    record("write", inode_of_fd(fd), at, 0, parts->iov_base, size);
    at += size;
    written -= size;
  }
}

#define ONE(data, size) (&(struct iovec){(void *)data, size})
ON_FD(ssize_t, write, (int fd, const void *data, size_t size), (fd, data, size), record_write(fd, ONE(data, size), result, -1))
ON_FD(ssize_t, writev, (int fd, const struct iovec *data, int count), (fd, data, count), record_write(fd, data, result, -1))
ON_FD(ssize_t, pwrite64, (int fd, const void *data, size_t size, off64_t at), (fd, data, size, at), record_write(fd, ONE(data, size), result, at))
ON_FD(ssize_t, pwritev64, (int fd, const struct iovec *data, int count, off64_t at), (fd, data, count, at), record_write(fd, data, result, at))
ON_FD(int, ftruncate64, (int fd, off64_t size), (fd, size), record("truncate", inode_of_fd(fd), size, 0, "", 0))
ON_FD(int, fchmod, (int fd, mode_t mode), (fd, mode), record("chmod", inode_of_fd(fd), mode, 0, "", 0))

int open64(const char *path, int flags, ...) {
  va_list rest;
  va_start(rest, flags);
  mode_t mode = va_arg(rest, mode_t);
  va_end(rest);
  if (!(flags & (O_CREAT | O_TRUNC)) || !watched(path)) return REAL(open64)(path, flags, mode);
  enter();
  bool existed = inode_of(path) != 0;
  int fd = REAL(open64)(path, flags, mode);
  if (fd >= 0 && !existed) record_entry("create", path, "");
  else if (fd >= 0 && (flags & O_TRUNC)) record("truncate", inode_of_fd(fd), 0, 0, "", 0);
  leave();
  return fd;
}

#include "../rig/other-names.h"

// A flush vouches only for what was in the trace when it began. Inode 0 stands for all.
static int flush(int fd, bool everything, int (*real)(int)) {
  char path[PATH_MAX];
  if (!watched_fd(fd, path)) return real(fd);
  struct stat recorded;
  fstat(trace, &recorded);
  usleep(FLUSH_MICROSECONDS);
  enter();
  record("flush", everything ? 0 : inode_of_fd(fd), recorded.st_size, 0, path, strlen(path));
  leave();
  return 0;
}

int fsync(int fd) { return flush(fd, false, REAL(fsync)); }
int fdatasync(int fd) { return flush(fd, false, REAL(fdatasync)); }
int syncfs(int fd) { return flush(fd, true, REAL(syncfs)); }

// Without the kernel's ways of copying, a copy is made of writes.
ssize_t sendfile64(int to, int from, off64_t *at, size_t size) { errno = EINVAL; return -1; }
ssize_t sendfile(int to, int from, off_t *at, size_t size) { errno = EINVAL; return -1; }

long syscall(long number, ...) {
  if (number == SYS_copy_file_range) { errno = ENOSYS; return -1; }
  va_list rest;
  va_start(rest, number);
  long a[6];
  for (int i = 0; i < 6; i++) a[i] = va_arg(rest, long);
  va_end(rest);
  return REAL(syscall)(number, a[0], a[1], a[2], a[3], a[4], a[5]);
}
