import { Header } from 'tar/header';
import { Pax } from 'tar/pax';
import type { Entry } from './entry.js';

export const TAR_BLOCK = 512;
export const TAR_END: Buffer = Buffer.alloc(2 * TAR_BLOCK);

const MAX_PLAIN_PATH = 255;
const TAR_TYPES = { file: 'File', symlink: 'SymbolicLink', directory: 'Directory' } as const;
const OWNER = { uid: process.getuid?.() ?? 0, gid: process.getgid?.() ?? 0 };

/** The header of an entry, with an extended one before it where a name or a size needs that. */
export function tarHeader({ path, type, size, mode, mtimeUs, target }: Entry): Buffer {
  const fields = {
    path: type === 'directory' ? `${path}/` : path,
    linkpath: target,
    size,
    mtime: new Date(Math.floor(mtimeUs / 1e6) * 1000),
  };
  const block = Buffer.alloc(TAR_BLOCK);
  // The library would search a path that cannot fit for a place to split it, in cubic time.
  const tooLong = fields.path.length > MAX_PLAIN_PATH;
  const plain = { ...fields, path: tooLong ? 'long-name' : fields.path };
  const needsPax = new Header({ ...plain, ...OWNER, mode, type: TAR_TYPES[type] }).encode(block);
  return needsPax || tooLong ? Buffer.concat([new Pax(fields).encode(), block]) : block;
}

/** The header of a private file that is made for the archive, rather than read from a Cell. */
export function plainFileHeader(path: string, size: number, time: Date): Buffer {
  return tarHeader({ path, type: 'file', size, mode: 0o600, mtimeUs: time.getTime() * 1000 });
}

/** The zeros that follow `size` bytes of content. */
export function tarPadding(size: number): Buffer {
  return TAR_END.subarray(0, (TAR_BLOCK - (size % TAR_BLOCK)) % TAR_BLOCK);
}
