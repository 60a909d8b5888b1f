// Preloaded into the server under test, so that the product needs no test hooks. It counts the calls
// that change files under TORTURE_ROOT, makes the chosen one fail or kill, and moves the calendar.
// Being below Node, it reaches SQLite, the worker process and the follower too. For Linux with glibc.

#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <signal.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <sys/uio.h>
#include <unistd.h>

enum effect { OFF, KILL, IO_ERROR, DISK_FULL };

// The file TORTURE_CONTROL, shared with shim.ts.
static volatile struct {
  int effect, nth, count, days_ahead;
  char pattern[256], struck[256];
} *control;

static const char *root;
static pid_t server;

__attribute__((constructor)) static void attach(void) {
  int fd = open(getenv("TORTURE_CONTROL"), O_RDWR);
  control = mmap(NULL, sizeof *control, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
  close(fd);
  root = strdup(getenv("TORTURE_ROOT"));
  // The first process is the server. Its children inherit this.
  char pid[16];
  snprintf(pid, sizeof pid, "%d", getpid());
  setenv("TORTURE_SERVER", pid, 0);
  server = atoi(getenv("TORTURE_SERVER"));
  // However the run ends, no server outlives it.
  prctl(PR_SET_PDEATHSIG, SIGKILL);
}

static bool armed(void) { return control && control->effect != OFF; }

// Whether this call is to fail. A disk that has filled up stays full for calls that need room.
static bool fails(const char *call, const char *path, bool needs_room) {
  if (!armed() || strncmp(path, root, strlen(root)) != 0) return false;
  int effect = control->effect;
  char step[PATH_MAX];
  snprintf(step, sizeof step, "%s %s", call, path + strlen(root));

  bool counts = fnmatch((char *)control->pattern, step, FNM_EXTMATCH) == 0;
  if (counts && __sync_add_and_fetch(&control->count, 1) == control->nth) {
    strncpy((char *)control->struck, step, sizeof control->struck - 1);
    if (effect == KILL) {
      kill(server, SIGKILL);
      kill(getpid(), SIGKILL);
    }
  } else if (!(effect == DISK_FULL && control->struck[0] && needs_room)) {
    return false;
  }
  errno = effect == DISK_FULL ? ENOSPC : EIO;
  return true;
}

static bool fails_on_fd(const char *call, int fd, bool needs_room) {
  if (!armed()) return false;
  char link[32], path[PATH_MAX] = "";
  snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
  return readlink(link, path, sizeof path - 1) > 0 && fails(call, path, needs_room);
}

// A write needs room unless it lands on bytes that the file already has.
static bool write_fails(int fd, off_t offset) {
  struct stat file;
  if (!armed() || fstat(fd, &file) != 0 || !S_ISREG(file.st_mode)) return false;
  return fails_on_fd("write", fd, offset < 0 || offset >= file.st_size);
}

static bool exists(const char *path) {
  struct stat file;
  return lstat(path, &file) == 0;
}

#define REAL(name) ({ static __typeof__(name) *real; real ?: (real = dlsym(RTLD_NEXT, #name)); })
#define WRAP(type, name, parameters, arguments, failure) \
  type name parameters { return armed() && (failure) ? -1 : REAL(name) arguments; }

WRAP(ssize_t, write, (int fd, const void *data, size_t size), (fd, data, size), write_fails(fd, -1))
WRAP(ssize_t, writev, (int fd, const struct iovec *data, int count), (fd, data, count), write_fails(fd, -1))
WRAP(ssize_t, pwrite64, (int fd, const void *data, size_t size, off64_t at), (fd, data, size, at), write_fails(fd, at))
WRAP(ssize_t, pwritev64, (int fd, const struct iovec *data, int count, off64_t at), (fd, data, count, at), write_fails(fd, at))
WRAP(int, fsync, (int fd), (fd), fails_on_fd("sync", fd, false))
WRAP(int, fdatasync, (int fd), (fd), fails_on_fd("sync", fd, false))
WRAP(int, ftruncate64, (int fd, off64_t size), (fd, size), fails_on_fd("truncate", fd, false))
WRAP(int, fchmod, (int fd, mode_t mode), (fd, mode), fails_on_fd("chmod", fd, false))
WRAP(int, chmod, (const char *path, mode_t mode), (path, mode), fails("chmod", path, false))
WRAP(int, rename, (const char *from, const char *to), (from, to), fails("rename", to, false))
WRAP(int, link, (const char *from, const char *to), (from, to), fails("link", to, true))
WRAP(int, symlink, (const char *target, const char *path), (target, path), fails("link", path, true))
WRAP(int, mkdir, (const char *path, mode_t mode), (path, mode), !exists(path) && fails("mkdir", path, true))
WRAP(int, unlink, (const char *path), (path), exists(path) && fails("remove", path, false))
WRAP(int, rmdir, (const char *path), (path), exists(path) && fails("remove", path, false))

int open64(const char *path, int flags, ...) {
  va_list rest;
  va_start(rest, flags);
  mode_t mode = va_arg(rest, mode_t);
  va_end(rest);
  bool creates = armed() && (flags & O_CREAT) && !exists(path);
  return creates && fails("create", path, true) ? -1 : REAL(open64)(path, flags, mode);
}

#include "other-names.h"

// Behind Date and SQLite's "now". Timers use another clock, and keep their pace.
int gettimeofday(struct timeval *now, void *zone) {
  int result = REAL(gettimeofday)(now, zone);
  if (control) now->tv_sec += control->days_ahead * 86400L;
  return result;
}
