import { randomUUID } from 'node:crypto';
import type { CellFolder } from '../support/cell-folder.js';

/** Inserts a row with `created_at` and `updated_at`, as another program would, and gives its id. */
export function insertRow(cell: CellFolder, table: string, columns: object): string {
  const id = randomUUID();
  cell.insert(table, { id, created_at: 1, updated_at: 1, ...columns });
  return id;
}

export function insertDocument(cell: CellFolder, columns: object = {}): string {
  const file = { filename: 'a.txt', original_name: 'a.txt', storage_path: 'a.txt', size: 1 };
  return insertRow(cell, 'documents', {
    ...file,
    mime_type: 'text/plain',
    status: 'ready',
    ...columns,
  });
}

export function documentsOf(cell: CellFolder, link: string, ownerId: string): string[] {
  return cell
    .sql(`SELECT id FROM documents WHERE ${link} = ? ORDER BY rowid`, ownerId)
    .map(({ id }) => id);
}
