import type { Database } from 'better-sqlite3';
import { hasColumns } from './sqlite/schema.js';

/** The top-level directories in which Relay keeps the files of documents. */
export const DOCUMENT_DIRS: readonly string[] = ['uploads', 'documents', 'outputs', 'screenshots'];

/** On the disk an upload is a mere id. Its row has the name that its user gave it. */
export interface DocumentFile {
  id: string;
  originalName: string;
  filename: string;
  storagePath: string;
}

export const DOCUMENT_COLUMNS =
  'id, original_name AS originalName, filename, storage_path AS storagePath';

/**
 * Where a document's file may lie, from the Cell's root, best first. The stored path may date from
 * before the Cell was moved, also from Windows, so only its end is used.
 */
export function possiblePaths({
  filename,
  storagePath,
}: Pick<DocumentFile, 'filename' | 'storagePath'>): string[] {
  const segments = storagePath.split(/[/\\]/);
  const tails = segments.flatMap((segment, index) =>
    DOCUMENT_DIRS.includes(segment) ? [segments.slice(index).join('/')] : [],
  );
  return [...tails, `uploads/${filename}`];
}

/** Each document, under every path that its file may have. */
export function byPath(documents: DocumentFile[]): Map<string, DocumentFile> {
  return new Map(
    documents.flatMap((document) => possiblePaths(document).map((path) => [path, document])),
  );
}

/** Whether `DOCUMENT_COLUMNS` can be read. */
export function hasDocuments(db: Database, schema = 'main'): boolean {
  return hasColumns(db, 'documents', ['id', 'original_name', 'filename', 'storage_path'], schema);
}

export function listDocuments(db: Database, schema = 'main'): DocumentFile[] {
  return hasDocuments(db, schema)
    ? db.prepare<[], DocumentFile>(`SELECT ${DOCUMENT_COLUMNS} FROM ${schema}.documents`).all()
    : [];
}

export function documentsByPath(db: Database, schema = 'main'): Map<string, DocumentFile> {
  return byPath(listDocuments(db, schema));
}

export function documentIds(db: Database): string[] {
  return hasDocuments(db) ? db.prepare<[], string>('SELECT id FROM documents').pluck().all() : [];
}

/**
 * The ids of the documents whose files were at `paths`, and which have been deleted. Such a file must
 * come back with its row, or the clean-up would remove it again.
 */
export function deletedDocumentsAt(
  paths: string[],
  saved: Map<string, DocumentFile>,
  live: Map<string, DocumentFile>,
): string[] {
  const kept = new Set([...live.values()].map(({ id }) => id));
  const ids = paths.flatMap((path) => (live.has(path) ? [] : (saved.get(path)?.id ?? [])));
  return [...new Set(ids)].filter((id) => !kept.has(id));
}

/** The original names of those of `paths` that have one. The first source that knows a path names it. */
export function originalNames(
  paths: string[],
  ...sources: Map<string, DocumentFile>[]
): Record<string, string> {
  return Object.fromEntries(
    paths.flatMap((path) => {
      const document = sources.find((source) => source.has(path))?.get(path);
      return document ? [[path, document.originalName]] : [];
    }),
  );
}
