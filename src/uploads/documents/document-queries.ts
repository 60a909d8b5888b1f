import type Database from 'better-sqlite3';
import type { CellLayout } from '../../engine/base/cell-layout.js';
import { termsOf } from '../../engine/policy/words.js';
import { reading } from '../../platform/database/reading.js';
import type { Page } from '../../platform/http/paging.dto.js';
import type { DocumentDto, DocumentQuery, ListedDocumentDto } from './document.dto.js';
import { matchExpression, snippetOf, withIndex } from './search.js';

// These queries run in a worker, because a page can hold hundreds of megabytes of text.

export { discardIndex, eraseDeletedWords, updateIndex } from './search.js';

const LISTED_CHARACTERS = 2000;

const SHA256 =
  '(SELECT sha256 FROM relay_ops_document_hashes h WHERE h.document_id = d.id AND h.size = d.size)';

const FILTERS = {
  id: 'd.id',
  taskId: 'd.task_id',
  projectId: 'd.project_id',
  sha256: SHA256,
  status: 'd.status',
  direction: 'd.direction',
} as const;

const DOCUMENT = `
  SELECT d.id, d.task_id AS taskId, d.project_id AS projectId, d.filename,
    d.original_name AS originalName, d.mime_type AS mimeType, d.size,
    d.storage_path AS storagePath, d.version, d.direction, d.category, d.status,
    d.extracted_text AS extractedText, d.processed_path AS processedPath,
    d.processing_error AS processingError, d.created_at AS createdAt, d.updated_at AS updatedAt,
    t.title AS taskTitle, p.name AS projectName, t.workflow_id AS workflowId,
    w.name AS workflowName, t.workflow_run_number AS workflowRunNumber, r.charset,
    ${SHA256} AS sha256
  FROM documents d
  LEFT JOIN relay_ops_document_readings r ON r.document_id = d.id
  LEFT JOIN tasks t ON t.id = d.task_id
  LEFT JOIN projects p ON p.id = d.project_id
  LEFT JOIN workflows w ON w.id = t.workflow_id
  WHERE d.id = ?`;

type Row = Omit<DocumentDto, 'createdAt' | 'updatedAt'> & { createdAt: number; updatedAt: number };

/** The SQL of a selection must call the table of documents `d`. */
interface Selection {
  from: string;
  orderBy: string;
  match?: string;
}

export function getDocument(cell: CellLayout, id: string): DocumentDto | undefined {
  return reading(cell, (db) => prepareLoad(db)(id));
}

export function listDocuments(cell: CellLayout, query: DocumentQuery): Page<ListedDocumentDto> {
  const newestFirst = { from: 'documents d', orderBy: 'd.created_at DESC, d.rowid DESC' };
  return reading(cell, (db) => pageOf(db, query, newestFirst, listed));
}

/** The caller must have brought the index up to date. */
export function searchDocuments(cell: CellLayout, query: DocumentQuery): Page<ListedDocumentDto> {
  const terms = termsOf(query.search ?? '');
  if (terms.length === 0) return { items: [], total: 0 };
  const bestFirst = {
    from: `words(:match) CROSS JOIN entries ON entry = words.rowid
      CROSS JOIN documents d ON d.id = document`,
    // A word in the name counts five times as much as one in the text.
    orderBy: 'bm25(words, 5, 1), d.rowid DESC',
    match: matchExpression(terms),
  };
  const search = (db: Database.Database) =>
    pageOf(db, query, bestFirst, (document) => {
      const { extractedText, originalName } = document;
      const snippet = snippetOf(extractedText ?? '', terms) ?? snippetOf(originalName, terms) ?? [];
      return { ...listed(document), snippet };
    });
  // A repack may have removed the index since, and a new one would find nothing.
  return withIndex(cell, search, { fileMustExist: true });
}

function pageOf(
  db: Database.Database,
  query: DocumentQuery,
  { from, orderBy, match }: Selection,
  present: (document: DocumentDto) => ListedDocumentDto,
): Page<ListedDocumentDto> {
  const conditions = Object.entries(FILTERS)
    .filter(([field]) => query[field as keyof typeof FILTERS] !== undefined)
    .map(([field, column]) => `${column} = :${field}`);
  const matching = `FROM ${from} WHERE ${conditions.join(' AND ') || 'TRUE'}`;
  const column = <T>(sql: string) =>
    db
      .prepare<object, T>(sql)
      .pluck()
      .all({ ...query, match });

  const [total = 0] = column<number>(`SELECT count(*) ${matching}`);
  const ids = column<string>(
    `SELECT d.id ${matching} ORDER BY ${orderBy} LIMIT :limit OFFSET :offset`,
  );
  const load = prepareLoad(db);
  // Documents are loaded one by one, so that only one whole text is in memory at a time.
  const items = ids.flatMap((id) => {
    const document = load(id);
    return document ? present(document) : [];
  });
  return { items, total };
}

function listed(document: DocumentDto): ListedDocumentDto {
  const text = document.extractedText;
  if (text === null || text.length <= LISTED_CHARACTERS) return { ...document, hasMoreText: false };
  const start = text.slice(0, LISTED_CHARACTERS).replace(/\p{Surrogate}/u, '');
  // The start is copied, because a slice would keep the whole text alive.
  return { ...document, extractedText: structuredClone(start), hasMoreText: true };
}

function prepareLoad(db: Database.Database): (id: string) => DocumentDto | undefined {
  const select = db.prepare<[string], Row>(DOCUMENT);
  const time = (seconds: number) => new Date(seconds * 1000);
  return (id) => {
    const row = select.get(id);
    return row && { ...row, createdAt: time(row.createdAt), updatedAt: time(row.updatedAt) };
  };
}
