import { statSync } from 'node:fs';
import { join } from 'node:path';
import type { Entry } from '../archive/entry.js';
import type { Digest } from '../io/blocks.js';
import type { IndexWriter } from '../format/file-index.js';
import type { Part } from '../format/manifest.js';
import { type PartKind, partName } from './part-plan.js';

/** The parts of a snapshot in the making. Their entries go straight on to the index. */
export class PartSet {
  private readonly parts: Part[] = [];
  private sequence = 0;
  addedBytes = 0;

  constructor(
    private readonly folder: string,
    private readonly index: IndexWriter,
  ) {}

  /** Names a part, has `make` put it there, and records it. */
  async add(
    kind: PartKind,
    make: (path: string) => Promise<Digest & { entries: Entry[]; shared: boolean }>,
  ): Promise<void> {
    const file = partName(++this.sequence, kind);
    const path = join(this.folder, file);
    const { sizeBytes, sha256, entries, shared } = await make(path);
    this.index.add({ file, mtimeMs: statSync(path).mtimeMs, entries });
    this.parts.push({
      file,
      sizeBytes,
      sha256,
      directory: kind.directory,
      holds: kind.holds,
      entryCount: entries.length,
      contentBytes: entries.reduce((sum, { size }) => sum + size, 0),
    });
    if (!shared) this.addedBytes += sizeBytes;
  }

  list(): Part[] {
    return this.parts.toSorted((a, b) => (a.file < b.file ? -1 : 1));
  }
}
