import { statfs } from 'node:fs/promises';

/** What an unprivileged user may still write on the volume of `path`. */
export async function freeBytes(path: string): Promise<number> {
  const { bavail, bsize } = await statfs(path);
  return bavail * bsize;
}
