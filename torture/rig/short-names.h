// A libuv that is built apart from Node, as conda-forge's is, calls these by their short names.
__typeof__(open) open __attribute__((alias("open64")));
__typeof__(pwrite) pwrite __attribute__((alias("pwrite64")));
__typeof__(pwritev) pwritev __attribute__((alias("pwritev64")));
__typeof__(ftruncate) ftruncate __attribute__((alias("ftruncate64")));
