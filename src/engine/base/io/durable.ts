import { execFile } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { constants, linkSync, statfsSync, statSync } from 'node:fs';
import {
  chmod,
  copyFile,
  lstat,
  mkdir,
  open,
  readdir,
  rename,
  rm,
  stat,
  writeFile,
} from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { promisify } from 'node:util';
import { SCRATCH_PREFIX } from '../cell-layout.js';
import { forEachLimited } from '../concurrency.js';
import { hasCode, ignoring } from '../errors.js';

/** Flushes a file's content, or a directory's list of names, to the disk. */
export async function syncPath(path: string): Promise<void> {
  const handle = await open(path, 'r');
  try {
    await handle.sync();
  } catch (error) {
    // Some file systems, such as SMB, have no way to flush a directory.
    if (!hasCode(error, 'EINVAL', 'ENOTSUP') || !(await handle.stat()).isDirectory()) throw error;
  } finally {
    await handle.close();
  }
}

/**
 * Flushes many paths: all at once with their file system where that can be done, or else side by side.
 * @param scratchBytes What has just been written there and need never reach the disk.
 */
export async function syncPaths(paths: Iterable<string>, scratchBytes = 0): Promise<void> {
  const all = [...paths];
  const areMany = all.length >= MANY_PATHS + scratchBytes / BYTES_PER_FLUSH;
  await forEachLimited(areMany ? await syncFileSystemsOf(all) : all, 16, syncPath);
}

/** Creates a directory and its missing parents so that they survive a power cut. */
export async function makeDirectory(path: string, mode?: number): Promise<void> {
  const isDirectory = async () => (await stat(path).catch(ignoring('ENOENT')))?.isDirectory();
  if (await isDirectory()) return;
  await makeDirectory(dirname(path), mode);
  // This avoids `recursive`, under which Node reports a full disk as a missing file.
  await mkdir(path, { mode }).catch(async (error: unknown) => {
    if (!hasCode(error, 'EEXIST') || !(await isDirectory())) throw error;
  });
  await syncPath(dirname(path));
}

/** A fresh name in `directory` for work that `publish` will finish. */
export function scratchPath(directory: string, purpose: string): string {
  return join(directory, `${SCRATCH_PREFIX}${purpose}-${randomUUID()}`);
}

/** Gives a finished file or directory its name: flush, rename, flush the parent. */
export async function publish(scratch: string, destination: string): Promise<void> {
  await syncPath(scratch);
  await rename(scratch, destination);
  await syncPath(dirname(destination));
}

/** After a crash, `path` has its old content or all of the new. */
export async function writeDurably(
  path: string,
  content: Parameters<typeof writeFile>[1],
  mode = 0o600,
): Promise<void> {
  const scratch = scratchPath(dirname(path), 'write');
  try {
    await writeFile(scratch, content, { flag: 'wx', mode });
    await publish(scratch, path);
  } catch (error) {
    await rm(scratch, { force: true });
    throw error;
  }
}

export function writeJsonDurably(path: string, value: unknown): Promise<void> {
  return writeDurably(path, `${JSON.stringify(value, null, 2)}\n`);
}

/** Removes a file or a tree, read-only directories included. Links are not followed. */
export async function removeTree(path: string): Promise<void> {
  try {
    await rm(path, { recursive: true, force: true });
  } catch (error) {
    if (!hasCode(error, 'EACCES', 'EPERM', 'ENAMETOOLONG')) throw error;
    await makeRemovable(path, path);
    await rm(path, { recursive: true, force: true });
  }
}

/** Below a path of this length, any name still fits into the system's limit. */
const LONG_PATH_BYTES = 3500;

/** A tree that was moved here may have paths that are too long to name, so its depths are moved up. */
async function makeRemovable(path: string, top: string): Promise<void> {
  const stats = await lstat(path).catch(ignoring('ENOENT'));
  if (!stats?.isDirectory()) return;
  await chmod(path, 0o700);
  const reachable =
    dirname(path).length > top.length && Buffer.byteLength(path) > LONG_PATH_BYTES
      ? join(top, randomUUID())
      : path;
  if (reachable !== path) await rename(path, reachable);
  for (const name of await listDirectory(reachable))
    await makeRemovable(join(reachable, name), top);
}

/** The names in a directory; none if it does not exist. */
export async function listDirectory(path: string): Promise<string[]> {
  return (await readdir(path).catch(ignoring('ENOENT', 'ENOTDIR'))) ?? [];
}

/** Removes what interrupted work left in `directory`. The caller ensures that none is running. */
export async function sweepScratch(directory: string, purpose = ''): Promise<void> {
  for (const name of await listDirectory(directory)) {
    if (name.startsWith(SCRATCH_PREFIX + purpose)) await removeTree(join(directory, name));
  }
}

/** Gives `source` a second name, or copies it where hard links are not to be had. True if linked. */
export async function linkOrCopy(source: string, destination: string): Promise<boolean> {
  try {
    linkSync(source, destination);
    return true;
  } catch (error) {
    if (!hasCode(error, 'EPERM', 'ENOTSUP', 'ENOSYS', 'EMLINK', 'EXDEV')) throw error;
    await copyFile(source, destination, constants.COPYFILE_EXCL | constants.COPYFILE_FICLONE);
    await syncPath(destination);
    return false;
  }
}

/** Below this, flushing one by one is quicker, and does not wait for what other programs have written. */
const MANY_PATHS = 500;

/** A disk writes about this much in the time of one flush. */
const BYTES_PER_FLUSH = 256 * 1024;

/** ext4, XFS, Btrfs and ZFS. On FUSE and some network file systems, `syncfs` does not reach the disk. */
const LOCAL_TYPES = [0xef53, 0x58465342, 0x9123683e, 0x2fc12fc1];

/**
 * Flushes the file systems that hold many of `paths` with one `syncfs` each, which Node offers only
 * through `sync -f`. It is ten times faster than an fsync per file. Returns the paths left to flush.
 */
async function syncFileSystemsOf(paths: string[]): Promise<string[]> {
  if (process.platform !== 'linux') return paths;
  const byDevice = new Map<number, [string, ...string[]]>();
  for (const path of paths) {
    const { dev } = statSync(path);
    if (!byDevice.get(dev)?.push(path)) byDevice.set(dev, [path]);
  }
  const left = await Promise.all(
    [...byDevice.values()].map(async (group) => ((await syncFileSystem(group[0])) ? [] : group)),
  );
  return left.flat();
}

/** After a failure the paths are flushed one by one, which names the file that the disk refused. */
async function syncFileSystem(path: string): Promise<boolean> {
  if (!LOCAL_TYPES.includes(statfsSync(path).type)) return false;
  return promisify(execFile)('sync', ['-f', path]).then(
    () => true,
    () => false,
  );
}
