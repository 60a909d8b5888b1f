import type { Database } from 'better-sqlite3';
import { AUTH_DATABASE_FILE } from '../../base/cell-layout.js';
import { withDatabase } from '../../base/sqlite/database-file.js';
import { statDatabase } from '../../base/sqlite/side-files.js';
import { statThroughLink } from '../../snapshots/capture/live-file.js';
import { PagedFiles } from './paged-files.js';
import type { ChangedEntries, KnownFile } from './recorded-files.js';

const ATTRIBUTES = { type: 'file', mode: 0o600, mtimeUs: 0 } as const;
const SETTLES_MS = 2000;

const imageOf = (db: Database) => ({
  image: db.serialize(),
  pageSize: db.pragma('page_size', { simple: true }) as number,
});

/** The login database is small, so it is read whole, through SQLite, and its changed pages are recorded. */
export class AuthFollower {
  private known?: KnownFile;
  private recordedStamp?: string;

  constructor(
    private readonly path: string,
    inBase: boolean,
    private readonly databases: PagedFiles,
    private readonly changes: ChangedEntries,
  ) {
    if (inBase) this.known = { ...ATTRIBUTES, size: 0 };
  }

  hasNews(): boolean {
    return this.stamp() !== this.recordedStamp;
  }

  async record(): Promise<void> {
    if (!this.hasNews()) return;
    // The files change before their commit shows, so what was read soon after is read once more.
    this.recordedStamp = this.isSettled() ? this.stamp() : undefined;
    const before = this.known;
    const { image, pageSize } = statThroughLink(this.path)?.size
      ? withDatabase(this.path, imageOf, { readonly: true })
      : {};
    if (!image?.length || !pageSize) {
      this.known = undefined;
      if (before) this.changes.note(AUTH_DATABASE_FILE, before, undefined);
      return;
    }
    const read = (position: number, length: number) => image.subarray(position, position + length);
    const { content, changed } = await this.databases.recordImage(
      AUTH_DATABASE_FILE,
      { read, size: image.length, pageSize },
      before,
    );
    this.known = { ...ATTRIBUTES, size: content.size, content };
    if (changed) this.changes.note(AUTH_DATABASE_FILE, before, this.known);
  }

  private isSettled(): boolean {
    const files = Object.values(statDatabase(this.path));
    return files.every((file) => !file?.size || Date.now() - file.mtimeMs > SETTLES_MS);
  }

  /** An empty log counts as none, since merely reading the database makes one. */
  private stamp(): string {
    return Object.values(statDatabase(this.path))
      .map((file) => (file?.size ? `${file.ino}:${file.size}:${file.mtimeMs}` : ''))
      .join(' ');
  }
}
