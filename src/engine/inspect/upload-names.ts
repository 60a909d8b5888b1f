import type { CellLayout } from '../cell-layout.js';
import { withDatabase } from '../sqlite/database-file.js';
import { withDatabaseCopy } from '../format/extract-database.js';
import type { StoredSnapshot } from '../format/stored-snapshot.js';

/** Paging and typing a search ask again and again, and a snapshot never changes. */
let remembered: { folder: string; names: Map<string, string> } | undefined;

/** The name that each upload was given by its user, by path. On the disk they are mere ids. */
export async function uploadNames(
  cell: CellLayout,
  snapshot: StoredSnapshot,
): Promise<Map<string, string>> {
  if (remembered?.folder === snapshot.folder) return remembered.names;
  const NAMES = "SELECT 'uploads/' || filename, original_name FROM documents";
  try {
    const rows = await withDatabaseCopy(snapshot, cell.state, (path) =>
      withDatabase(path, (db) => db.prepare<[], [string, string]>(NAMES).raw().all()),
    );
    remembered = { folder: snapshot.folder, names: new Map(rows) };
    return remembered.names;
  } catch {
    // The files are still worth having when the database is damaged, or there is no room to copy it.
    return new Map();
  }
}
