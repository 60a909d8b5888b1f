import { readdir, readFile, realpath, stat, statfs } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import type { Address } from '../../base/address.js';
import { ignoring } from '../../base/errors.js';
import { pathExists } from '../../base/io/paths.js';
import { withTimeout } from './mount-calls.js';

/** Memory, and the layer of a container, go with the host or sooner. */
const VOLATILE_TYPES = ['tmpfs', 'ramfs', 'devtmpfs', 'overlay'];
/** These are the same types, as Linux's `statfs` numbers them. */
const VOLATILE_MAGIC = [0x01021994, 0x858458f6, 0x794c7630];

/** Whether what is stored at `address` would be there after the loss of the disk that holds `root`. */
export async function survivesDiskLoss(address: Address, root: string): Promise<boolean> {
  if (address.kind !== 'folder') return true;
  const [own, other] = [await disksOf(root), await withTimeout(address.path, disksOf)];
  return other.length > 0 && !other.some((disk) => own.includes(disk));
}

/** Names for what a path is stored on, and none if that is missing or volatile. Only Linux tells more than the device. */
async function disksOf(path: string): Promise<string[]> {
  const real = await realpath(path).catch(ignoring('ENOENT', 'ENOTDIR'));
  if (!real) return [];
  const { dev } = await stat(real, { bigint: true });
  const device = `device ${dev}`;
  const mounts = await readFile('/proc/self/mountinfo', 'utf8').catch(() => '');
  if (!mounts && process.platform === 'linux') return disksWithoutProc(real, dev);
  const { type = '', source = '' } = mountOf(real, mounts) ?? {};
  if (VOLATILE_TYPES.includes(type)) return [];
  if (type === 'zfs') return [device, `pool ${source.split('/', 1).join()}`];
  if (!source.startsWith('/dev/')) return [device];
  return [device, ...(await wholeDisks(basename(await realpath(source).catch(() => source))))];
}

/** A Cell that is set apart from its neighbours sees no `/proc`, and finds its disk by the device's number. */
async function disksWithoutProc(path: string, dev: bigint): Promise<string[]> {
  if (VOLATILE_MAGIC.includes((await statfs(path)).type >>> 0)) return [];
  const [major, minor] = [(dev >> 8n) & 0xfffn, (dev & 0xffn) | ((dev >> 12n) & 0xfff00n)];
  const block = await realpath(`/sys/dev/block/${major}:${minor}`).catch(() => undefined);
  return [`device ${dev}`, ...(block ? await wholeDisks(basename(block)) : [])];
}

/** The last mount at the longest mount point above `path`, which hides the others. */
export function mountOf(path: string, mountinfo: string) {
  return mountinfo
    .split('\n')
    .map((line) => {
      const [mount = '', fileSystem = ''] = line.split(' - ');
      const [type, source] = fileSystem.split(' ');
      const point = (mount.split(' ')[4] ?? '').replace(/\\(\d{3})/g, (_, octal: string) =>
        String.fromCharCode(parseInt(octal, 8)),
      );
      return { point, type, source };
    })
    .filter(({ point }) => point !== '' && `${path}/`.startsWith(join(point, '/')))
    .sort((a, b) => a.point.length - b.point.length)
    .at(-1);
}

/** Partitions and logical volumes are devices of their own, and are lost with the disk below them. */
export async function wholeDisks(name: string, devices = '/sys/class/block'): Promise<string[]> {
  const device = await realpath(join(devices, name)).catch(() => undefined);
  if (!device) return [name];
  if (pathExists(join(device, 'partition'))) return wholeDisks(basename(dirname(device)), devices);
  const below = await readdir(join(device, 'slaves')).catch(() => []);
  if (below.length === 0) return [name];
  return (await Promise.all(below.map((one) => wholeDisks(one, devices)))).flat();
}

export async function isFolderMissing(address: Address): Promise<boolean> {
  if (address.kind !== 'folder') return false;
  return (
    (await withTimeout(address.path, (path) => stat(path).catch(ignoring('ENOENT')))) === undefined
  );
}
