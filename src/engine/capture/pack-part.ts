import { createHash } from 'node:crypto';
import { closeSync, fstatSync, openSync, rmSync } from 'node:fs';
import type { Entry } from '../archive/entry.js';
import { PartWriter } from '../archive/part-writer.js';
import { tarHeader, tarPadding } from '../archive/tar-format.js';
import { BLOCK_BYTES, type Digest, readAt } from '../io/blocks.js';
import { HashedFile } from '../io/hashed-file.js';
import { Progress, type ProgressHandle } from '../progress.js';
import { describeEntry, type Finding, READ_LIVE_FILE, readFailure } from './live-file.js';

export interface PackedPart extends Digest {
  /** As they were when read, which may differ from the scan. */
  entries: Entry[];
  findings: Finding[];
}

const ATTEMPTS = 3;
const block = Buffer.allocUnsafeSlow(BLOCK_BYTES);

/** Writes `entries` of the Cell at `root` into a new, durable part. */
export async function packPart(
  root: string,
  entries: Entry[],
  path: string,
  progress: ProgressHandle,
): Promise<PackedPart> {
  const earlier: Finding[] = [];
  for (let attempt = 1; ; attempt++) {
    const packer = new Packer(root, new Progress(progress));
    const digest = await HashedFile.create(path, (file) =>
      packer.pack(entries, new PartWriter(file)),
    );
    // A header states the size before the content is read, so a file that shrank has been padded.
    if (packer.padded.length === 0 || attempt === ATTEMPTS) {
      const padded = packer.padded.map((name) => ({
        path: name,
        problem: 'kept shrinking while it was read; its end is filled with zeros',
      }));
      return {
        ...digest,
        entries: packer.entries,
        findings: [...earlier, ...packer.findings, ...padded],
      };
    }
    earlier.push(
      ...packer.padded.map((name) => ({
        path: name,
        problem: 'shrank while it was read, and was read again',
      })),
    );
    rmSync(path);
  }
}

class Packer {
  readonly entries: Entry[] = [];
  readonly findings: Finding[] = [];
  readonly padded: string[] = [];

  constructor(
    private readonly root: string,
    private readonly progress: Progress,
  ) {}

  pack(entries: Entry[], part: PartWriter): void {
    for (const entry of entries) {
      if (entry.type === 'file') {
        this.packFile(entry, part);
      } else {
        part.writeFraming(tarHeader(entry));
        this.entries.push(entry);
      }
    }
    part.end();
  }

  private packFile(scanned: Entry, part: PartWriter): void {
    const { path, sameAs } = scanned;
    let fd;
    try {
      fd = openSync(`${this.root}/${path}`, READ_LIVE_FILE);
    } catch (error) {
      this.findings.push(readFailure(path, error));
      return;
    }
    try {
      const before = fstatSync(fd, { bigint: true });
      if (!before.isFile()) {
        this.findings.push({
          path,
          problem: 'stopped being a file before it was read',
          unsaved: true,
        });
        return;
      }
      const entry = { ...describeEntry(path, 'file', before), sameAs };
      part.writeFraming(tarHeader(entry));
      entry.sha256 = this.copyContent(fd, entry, part);
      part.writeFraming(tarPadding(entry.size));
      this.entries.push(entry);

      const after = fstatSync(fd, { bigint: true });
      if (
        after.mtimeNs !== before.mtimeNs ||
        after.size !== before.size ||
        entry.size !== scanned.size
      ) {
        this.findings.push({ path, problem: 'changed while the snapshot was taken' });
      }
    } finally {
      closeSync(fd);
    }
  }

  private copyContent(fd: number, { path, size }: Entry, part: PartWriter): string {
    const hash = createHash('sha256');
    for (let position = 0; position < size; position += block.length) {
      const piece = block.subarray(0, size - position);
      const filled = readAt(fd, piece, position).length;
      if (filled < piece.length) {
        piece.fill(0, filled);
        if (this.padded.at(-1) !== path) this.padded.push(path);
      }
      hash.update(piece);
      part.writeContent(piece);
      this.progress.advance(piece.length);
    }
    return hash.digest('hex');
  }
}
