import { type Dirent, readdirSync, rmdirSync, unlinkSync } from 'node:fs';
import { join } from 'node:path';
import type { Database } from 'better-sqlite3';
import { type CellLayout, SCRATCH_PREFIX } from '../../engine/cell-layout.js';
import { unless } from '../../engine/errors.js';
import { makeDirectory, syncPath } from '../../engine/io/durable.js';

/** Exists only while there are files to remove. */
export const DISCARDED_TABLE = 'relay_ops_discarded_files';

const WIPED_DIRS = ['uploads', 'screenshots'];

interface Entry {
  /** From the Cell's root. */
  path: string;
  dirent: Dirent;
}

/**
 * Files cannot take part in a transaction, but a list of them can: they are discarded by the commit
 * that drops their rows, and removed after it. So a removal that was cut short can be finished at
 * any later time, without touching a file that has arrived since.
 */
export class DiscardedFiles {
  constructor(
    private readonly cell: CellLayout,
    private readonly db: Database,
  ) {}

  add(paths: string[]): void {
    this.db.exec(`CREATE TABLE IF NOT EXISTS ${DISCARDED_TABLE} (path TEXT NOT NULL)`);
    const insert = this.db.prepare(`INSERT INTO ${DISCARDED_TABLE} VALUES (?)`);
    this.db.transaction(() => paths.forEach((path) => insert.run(path)))();
  }

  /** Discards the content of both folders, apart from `kept`, and counts the files of each. */
  allExcept(kept: string[]): { files: number; screenshots: number } {
    const [uploads = [], screenshots = []] = WIPED_DIRS.map((dir) =>
      [...this.walk(dir)].filter(({ path }) => !kept.includes(path)),
    );
    this.db.exec(`DROP TABLE IF EXISTS ${DISCARDED_TABLE}`);
    this.add([...uploads, ...screenshots].map(({ path }) => path));
    const count = (entries: Entry[]) =>
      entries.filter(({ dirent }) => !dirent.isDirectory()).length;
    return { files: count(uploads), screenshots: count(screenshots) };
  }

  /** The list only selects among what the folders hold, so no stored path can lead out of them. */
  async remove(): Promise<void> {
    const listed = new Set(this.db.prepare(`SELECT path FROM ${DISCARDED_TABLE}`).pluck().all());
    for (const dir of WIPED_DIRS) {
      for (const { path, dirent } of this.walk(dir)) {
        if (!listed.has(path)) continue;
        const remove = dirent.isDirectory() ? rmdirSync : unlinkSync;
        // A sub-folder stays if it has new content or is a mount.
        unless(['ENOENT', 'ENOTEMPTY', 'EBUSY'], () => remove(join(this.cell.root, path)));
      }
      await makeDirectory(join(this.cell.root, dir));
      await syncPath(join(this.cell.root, dir));
    }
    this.db.exec(`DROP TABLE ${DISCARDED_TABLE}`);
  }

  /** Children come before their folder. Links are not followed; uploads in transit are left out. */
  private *walk(dir: string): Generator<Entry> {
    const list = () => readdirSync(join(this.cell.root, dir), { withFileTypes: true });
    for (const dirent of unless(['ENOENT'], list) ?? []) {
      if (dirent.name.startsWith(SCRATCH_PREFIX)) continue;
      const path = join(dir, dirent.name);
      if (dirent.isDirectory()) yield* this.walk(path);
      yield { path, dirent };
    }
  }
}
