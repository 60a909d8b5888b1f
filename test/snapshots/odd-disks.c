// As a preloaded library: a volume like SMB or virtiofs, which cannot flush a directory and whose
// transfer size is not its block size. As a program: writes each line of input into a mapped file.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/vfs.h>

int fsync(int fd) {
  struct stat stats;
  if (fstat(fd, &stats) == 0 && S_ISDIR(stats.st_mode)) return errno = EINVAL, -1;
  return ((int (*)(int))dlsym(RTLD_NEXT, "fsync"))(fd);
}

int statfs64(const char *path, struct statfs64 *stats) {
  int result = ((int (*)(const char *, struct statfs64 *))dlsym(RTLD_NEXT, "statfs64"))(path, stats);
  stats->f_bsize *= 256;
  return result;
}

int main(int count, char **arguments) {
  char *content = mmap(0, 1, PROT_WRITE, MAP_SHARED, open(arguments[1], O_RDWR), 0), line[64];
  while (fgets(line, sizeof line, stdin)) {
    memcpy(content, line, strlen(line) - 1);
    puts("written");
    fflush(stdout);
  }
}
