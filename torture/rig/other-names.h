// A libuv that is built apart from Node, as conda-forge's is, calls these by their short names.
__typeof__(open) open __attribute__((alias("open64")));
__typeof__(pwrite) pwrite __attribute__((alias("pwrite64")));
__typeof__(pwritev) pwritev __attribute__((alias("pwritev64")));
__typeof__(ftruncate) ftruncate __attribute__((alias("ftruncate64")));

// From Node 23 on, `rmSync` goes through the C++ library, which calls these.
int remove(const char *path) { return unlink(path) == 0 ? 0 : errno == EISDIR ? rmdir(path) : -1; }

int unlinkat(int directory, const char *name, int flags) {
  char link[32], folder[PATH_MAX] = "", path[PATH_MAX];
  snprintf(link, sizeof link, "/proc/self/fd/%d", directory);
  bool is_relative = name[0] != '/' && directory != AT_FDCWD;
  if (is_relative && readlink(link, folder, sizeof folder - 1) < 0) return -1;
  if (snprintf(path, sizeof path, "%s%s%s", folder, is_relative ? "/" : "", name) >= (int)sizeof path)
    return REAL(unlinkat)(directory, name, flags);
  return flags & AT_REMOVEDIR ? rmdir(path) : unlink(path);
}
