import { createHash } from 'node:crypto';
import * as fs from 'node:fs';
import { join } from 'node:path';

/** A file, a link or a directory as it was when the recording began, or when it was created. */
export interface Inode {
  mode: number;
  content: Buffer;
  children: Map<string, Inode>;
  modifiedAt?: Date;
}

const typeOf = ({ mode }: Inode) => mode & fs.constants.S_IFMT;

/** Reads a tree into memory, and notes each inode in `byNumber`. */
export function readDisk(path: string, byNumber = new Map<number, Inode>()): Inode {
  const stats = fs.lstatSync(path);
  const known = byNumber.get(stats.ino);
  if (known) return known;
  const names = stats.isDirectory() ? fs.readdirSync(path) : [];
  const read = () => (stats.isFile() ? fs.readFileSync(path) : fs.readlinkSync(path, 'buffer'));
  const inode = {
    mode: stats.mode,
    modifiedAt: stats.mtime,
    content: stats.isDirectory() ? Buffer.alloc(0) : read(),
    children: new Map(names.map((name) => [name, readDisk(join(path, name), byNumber)])),
  };
  byNumber.set(stats.ino, inode);
  return inode;
}

/** The inodes as some of the recorded steps have left them. The originals stay as they are. */
export class Disk {
  private readonly changed = new Map<Inode, Inode>();
  /** Each holds a file's content, and zeros after it. */
  private readonly rooms = new Map<Inode, Buffer>();

  constructor(private readonly root: Inode) {}

  /** This disk's own version of `original`, to read or to change. */
  at(original: Inode): Inode {
    let inode = this.changed.get(original);
    if (!inode) {
      const { content, children } = original;
      inode = { ...original, content: Buffer.from(content), children: new Map(children) };
      this.changed.set(original, inode);
    }
    return inode;
  }

  resize(original: Inode, size: number): void {
    const inode = this.at(original);
    let room = this.rooms.get(original);
    // By doubling, since a log grows in thousands of small writes.
    if (!room || room.length < size)
      room = Buffer.concat([inode.content.subarray(0, size)], 2 * size);
    else if (size < inode.content.length) room.fill(0, size);
    this.rooms.set(original, room);
    inode.content = room.subarray(0, size);
    inode.modifiedAt = undefined;
  }

  write(original: Inode, data: Buffer, position: number): void {
    const inode = this.at(original);
    if (position + data.length > inode.content.length)
      this.resize(original, position + data.length);
    data.copy(inode.content, position);
    inode.modifiedAt = undefined;
  }

  *files(directory = this.root, path = ''): Generator<[path: string, content: Buffer]> {
    for (const [name, child] of this.at(directory).children) {
      if (typeOf(child) === fs.constants.S_IFDIR) yield* this.files(child, join(path, name));
      else yield [join(path, name), this.at(child).content];
    }
  }

  /** The same for two disks only if their names, modes and bytes are. */
  fingerprint(original = this.root): string {
    const { mode, content, children } = this.changed.get(original) ?? original;
    const below = [...children].map(([name, child]) => `${name}/${this.fingerprint(child)}`);
    return createHash('sha256')
      .update(content)
      .update([mode, ...below.sort()].join())
      .digest('hex');
  }

  /** Replaces what is at `path`. Its own folders stay, since a Cell in a new one would count as a copy. */
  saveAs(path: string): void {
    const remove = (at: string) => fs.rmSync(at, { recursive: true, force: true, maxRetries: 3 });
    for (const top of fs.readdirSync(path)) {
      const folder = join(path, top);
      if (!this.at(this.root).children.has(top)) remove(folder);
      else for (const name of fs.readdirSync(folder)) remove(join(folder, name));
    }
    this.save(this.root, path, new Map());
  }

  private save(original: Inode, path: string, saved: Map<Inode, string>): void {
    const { mode, content, children, modifiedAt } = this.changed.get(original) ?? original;
    const [type, otherName] = [typeOf(original), saved.get(original)];
    if (type === fs.constants.S_IFLNK) {
      fs.symlinkSync(content, path);
      return;
    }
    if (type === fs.constants.S_IFDIR) fs.mkdirSync(path, { recursive: true });
    else if (otherName) fs.linkSync(otherName, path);
    else fs.writeFileSync(path, content);
    saved.set(original, path);
    for (const [name, child] of children) this.save(child, join(path, name), saved);
    fs.chmodSync(path, mode & 0o7777);
    if (modifiedAt) fs.utimesSync(path, modifiedAt, modifiedAt);
  }
}
