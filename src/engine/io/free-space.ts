import { statfs } from 'node:fs/promises';

/** Of the volume that holds `path`. Free is what an unprivileged user may still write. */
export async function diskSpace(path: string): Promise<{ freeBytes: number; totalBytes: number }> {
  const { bavail, blocks, bsize } = await statfs(path);
  return { freeBytes: bavail * bsize, totalBytes: blocks * bsize };
}
