import { type Entry } from '../archive/entry.js';
import type { CellLayout } from '../cell-layout.js';
import { withDatabase } from '../sqlite/database-file.js';
import { BACKUP_SETTINGS, quoteName, tableNames } from '../sqlite/schema.js';
import { withDatabaseCopy } from '../format/extract-database.js';
import { readIndex } from '../format/file-index.js';
import { hashLiveFile, isUntouched } from '../capture/live-file.js';
import { scanCell } from '../capture/scan.js';
import { openSnapshot, type StoredSnapshot } from '../format/stored-snapshot.js';

/** What restoring a snapshot would do to the other side. */
export interface SnapshotDiff {
  files: { added: string[]; removed: string[]; changed: string[] };
  tables: { name: string; snapshot: number | null; against: number | null }[];
}

/** @param againstFolder Another snapshot; the live Cell if absent. */
export async function diffSnapshot(
  cell: CellLayout,
  folder: string,
  againstFolder?: string,
): Promise<SnapshotDiff> {
  const snapshot = await openSnapshot(folder);
  const against = againstFolder === undefined ? undefined : await openSnapshot(againstFolder);
  const others = against ? await entriesOf(against) : scanCell(cell.root, snapshot.rules).entries;

  const sameContent = (saved: Entry, other: Entry) => {
    if (saved.type !== other.type || saved.size !== other.size) return false;
    if (saved.type === 'symlink') return saved.target === other.target;
    if (against) return saved.sha256 === other.sha256;
    return isUntouched(saved, other) || saved.sha256 === hashLiveFile(`${cell.root}/${saved.path}`);
  };

  const [added, changed]: [string[], string[]] = [[], []];
  for await (const { entries } of readIndex(snapshot)) {
    for (const saved of entries.filter(isNotDirectory)) {
      const other = others.get(saved.path);
      others.delete(saved.path);
      if (!other || !isNotDirectory(other)) added.push(saved.path);
      else if (!sameContent(saved, other)) changed.push(saved.path);
    }
  }
  const removed = [...others.values()]
    .filter((entry) => isNotDirectory(entry) && snapshot.covers(entry.path))
    .map(({ path }) => path);

  return {
    files: { added: added.sort(), removed: removed.sort(), changed: changed.sort() },
    tables: compareTables(
      await withDatabaseCopy(snapshot, cell.state, rowCounts),
      against ? await withDatabaseCopy(against, cell.state, rowCounts) : rowCounts(cell.database),
    ),
  };
}

function isNotDirectory({ type }: Entry): boolean {
  return type !== 'directory';
}

async function entriesOf(snapshot: StoredSnapshot): Promise<Map<string, Entry>> {
  const byPath = new Map<string, Entry>();
  for await (const { entries } of readIndex(snapshot))
    for (const entry of entries) byPath.set(entry.path, entry);
  return byPath;
}

/** Without what a restore does not roll back: the catalogue, the backup settings and our own tables. */
function rowCounts(path: string): Map<string, number> {
  return withDatabase(path, (db) => {
    const count = (table: string) => {
      const restored = table === 'settings' ? `NOT (${BACKUP_SETTINGS})` : 'true';
      return (
        db
          .prepare<[], number>(`SELECT count(*) FROM ${quoteName(table)} WHERE ${restored}`)
          .pluck()
          .get() ?? 0
      );
    };
    const tables = tableNames(db).filter((name) => !/^(snapshots|relay_ops_.*)$/.test(name));
    return new Map(tables.map((table) => [table, count(table)]));
  });
}

function compareTables(
  saved: Map<string, number>,
  other: Map<string, number>,
): SnapshotDiff['tables'] {
  return [...new Set([...saved.keys(), ...other.keys()])]
    .sort()
    .map((name) => ({ name, snapshot: saved.get(name) ?? null, against: other.get(name) ?? null }));
}
