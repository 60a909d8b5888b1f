import { statSync } from 'node:fs';
import { join, win32 } from 'node:path';
import type { Database } from 'better-sqlite3';
import { DATABASE_FILE, type CellLayout } from '../../base/cell-layout.js';
import { DOCUMENT_DIRS } from '../../base/document-files.js';
import { CodedError, messageOf } from '../../base/errors.js';
import { withDatabase } from '../../base/sqlite/database-file.js';
import { hasColumns, isSchemaFault, quoteName } from '../../base/sqlite/schema.js';
import { readIndex } from '../format/file-index.js';
import { readState } from '../format/folders.js';
import { isOwnFormat } from '../format/manifest.js';
import type { StoredSnapshot } from '../format/stored-snapshot.js';

// Relay stores absolute paths, and reads and deletes whatever they name. So rows that reach
// another root must follow it, or a copy would delete the original's files.
//
// Relay may see a Cell under another path than we do, as it does from a container. A snapshot
// records the paths under which we have seen its Cell. Any other root in its rows is Relay's view,
// and stays, unless it leads to a Cell on this machine.

/** Every column of Relay's that holds a path and nothing else. No other text is ever rewritten. */
const PATH_COLUMNS = [
  ['documents', 'storage_path'],
  ['documents', 'processed_path'],
  ['projects', 'working_directory'],
  ['snapshots', 'file_path'],
  ['environment_scans', 'scan_path'],
  ['environment_artifacts', 'abs_path'],
  ['environment_checkpoints', 'backup_path'],
  ['environment_sync_ops', 'target_path'],
] as const;

/** How many documents of one possible root are looked for in the Cell. */
const MAX_SAMPLES = 100;

export interface RootChange {
  /** Where the Cell's files are now. */
  root: string;
  /** Where relay-ops saw the Cell before. If that is unknown, every root in the rows is replaced. */
  formerRoots?: readonly string[];
  /** The path under which Relay will see the Cell. It replaces every root in the rows. */
  rootAs?: string;
}

export interface RepairedPaths {
  /** The root that the rewritten paths have now. */
  root: string;
  rewritten: number;
  warnings: string[];
}

/** Makes the rows of a Cell that was copied or restored name its own files. It is one durable transaction. */
export function repairRootPaths(database: Database | string, change: RootChange): RepairedPaths {
  if (typeof database === 'string')
    return withDatabase(database, (db) => {
      db.pragma('synchronous = FULL');
      return repairRootPaths(db, change);
    });
  const { root, formerRoots, rootAs } = change;
  const found = confirmed(possibleRoots(database), (path) => exists(join(root, path)));
  const kept = rootAs === undefined ? found.filter((at) => isRelaysView(at, formerRoots)) : [];
  const to = rootAs === undefined ? root : checkedRootAs(rootAs);
  const from = [...found, ...(formerRoots ?? []), root].filter((at) => !kept.includes(at));
  const repaired = rewrite(database, from, to, kept);
  const notes = kept
    .filter((at) => at !== root)
    .map(
      (at) =>
        `Relay saw the Cell at ${at}, as from a container, so those paths stay. If it will see this one elsewhere, give that path with --root-as.`,
    );
  return { ...repaired, warnings: [...notes, ...repaired.warnings] };
}

/** The Cell on this machine whose files the rows name, which is the one that this was copied from. */
export function findOriginal({ root, database }: CellLayout): string | undefined {
  const roots = confirmed(withDatabase(database, possibleRoots), (path) =>
    exists(join(root, path)),
  );
  return roots.find((at) => hasDatabase(at) && !isSameFolder(at, root));
}

export function checkedRootAs(typed: string): string {
  const path = typed.replace(/[/\\]+$/, '');
  if (/^(\/|[a-z]:[/\\]|\\\\)/i.test(path) && !segmentsOf(path).includes('..')) return path;
  throw new CodedError(
    'invalid',
    'VALIDATION_FAILED',
    `--root-as takes the absolute path of a folder, such as /data, and not ${JSON.stringify(typed)}.`,
  );
}

export function recordedRoots({ manifest }: StoredSnapshot): string[] | undefined {
  return isOwnFormat(manifest) ? manifest.provenance?.roots : undefined;
}

/**
 * Gives a copy of a snapshot's database the paths of the live Cell that it is to be restored into,
 * or compared with. A root that the live rows use stays, since Relay may well see the Cell there.
 */
export async function adoptLivePaths(
  cell: CellLayout,
  snapshot: StoredSnapshot,
  copy: string,
): Promise<void> {
  const { imported } = await readState(snapshot.folder);
  const former = recordedRoots(snapshot) ?? (imported ? undefined : [cell.root]);
  const isHere = (root: string) => isSameFolder(root, cell.root);
  const possible = new Map([...withDatabase(copy, possibleRoots)].filter(([at]) => !isHere(at)));
  if (possible.size === 0 && (former ?? []).every(isHere)) return;

  const saved = await savedAmong(snapshot, new Set([...possible.values()].flat()));
  const holds = (path: string) => saved.has(path) || exists(join(cell.root, path));
  const inUse = confirmed(withDatabase(cell.database, possibleRoots), holds).filter(
    (at) => isHere(at) || !hasDatabase(at),
  );
  const liveView = inUse.find((at) => !isHere(at) && !former?.includes(at));
  // Only where the live rows say nothing better does the snapshot tell where Relay sees the Cell.
  const liveRowsDecide = liveView !== undefined || (inUse.length > 0 && !former?.some(isHere));
  const roots = [...confirmed(possible, holds), ...(former ?? [])];
  const stays = (at: string) =>
    isHere(at) || inUse.includes(at) || (!liveRowsDecide && isRelaysView(at, former));
  const from = roots.filter((at) => !stays(at));
  withDatabase(copy, (db) => {
    db.pragma('synchronous = OFF');
    rewrite(db, from, liveView ?? cell.root, roots.filter(stays));
  });
}

function isRelaysView(root: string, ours: readonly string[] | undefined): boolean {
  return ours !== undefined && !ours.includes(root) && !hasDatabase(root);
}

/**
 * What the rows suggest as the Cell's root, newest first, each with paths that the Cell would then
 * hold. A root without any needs no proof.
 */
function possibleRoots(db: Database): Map<string, string[]> {
  const roots = new Map<string, string[]>();
  for (const path of pathsIn(db, 'documents', 'storage_path')) {
    const segments = segmentsOf(path);
    for (const [position, segment] of segments.entries()) {
      if (!DOCUMENT_DIRS.includes(segment)) continue;
      const tail = segments.slice(position).join('/');
      const root = path.slice(0, Math.max(path.length - tail.length - 1, 0));
      const samples = roots.get(root) ?? [];
      if (samples.length < MAX_SAMPLES) roots.set(root, [...samples, tail]);
    }
  }
  for (const path of pathsIn(db, 'snapshots', 'file_path')) {
    const root = /^(.+)[/\\]snapshots[/\\][^/\\]+$/s.exec(path)?.[1];
    if (root !== undefined) roots.set(root, []);
  }
  return new Map([...roots].filter(([root]) => win32.isAbsolute(root)));
}

/** A folder named `documents` or `uploads` can lie anywhere, so only a file in the Cell proves a root. */
function confirmed(possible: Map<string, string[]>, holds: (path: string) => boolean): string[] {
  return [...possible]
    .filter(([, samples]) => samples.length === 0 || samples.some(holds))
    .map(([root]) => root);
}

function pathsIn(db: Database, table: string, column: string): Iterable<string> {
  if (!hasColumns(db, table, [column])) return [];
  const order = hasColumns(db, table, ['_rowid_']) ? 'ORDER BY _rowid_ DESC' : '';
  return db
    .prepare<[], string>(`SELECT ${column} FROM ${table} WHERE typeof(${column}) = 'text' ${order}`)
    .pluck()
    .iterate();
}

async function savedAmong(snapshot: StoredSnapshot, paths: Set<string>): Promise<Set<string>> {
  const saved = new Set<string>();
  for await (const { entries } of readIndex(snapshot))
    for (const { path } of entries) if (paths.has(path)) saved.add(path);
  return saved;
}

function rewrite(db: Database, from: string[], to: string, kept: string[]): RepairedPaths {
  const result: RepairedPaths = { root: to, rewritten: 0, warnings: [] };
  if (from.every((root) => root === to)) return result;
  // One root may lie inside another, and a path belongs to the innermost.
  const roots = [...from, ...kept, to].sort((a, b) => b.length - a.length);
  db.function('relay_ops_moved', (path: unknown) => {
    if (typeof path !== 'string') return null;
    const root = roots.find((at) => path.startsWith(at) && /^[/\\]?$/.test(path.charAt(at.length)));
    if (root === undefined || root === to || !from.includes(root)) return null;
    const segments = path.slice(root.length).split(root.startsWith('/') ? '/' : /[/\\]/);
    return to + segments.join(to.startsWith('/') ? '/' : '\\');
  });
  const rewriteAll = db.transaction(() => {
    for (const [table, column] of PATH_COLUMNS) {
      if (!hasColumns(db, table, [column])) continue;
      try {
        result.rewritten += db.transaction(rewriteColumn)(db, table, column);
      } catch (error) {
        // An application's own constraint or function must not keep its Cell from coming back.
        if (!db.inTransaction || !isSchemaFault(error)) throw error;
        result.warnings.push(`${table}.${column} still has its old paths: ${messageOf(error)}.`);
      }
    }
  });
  rewriteAll.immediate();
  return result;
}

/** A move is no edit, so only the triggers that name the column see it. */
function rewriteColumn(db: Database, table: string, column: string): number {
  const moves = `relay_ops_moved(${column}) IS NOT NULL`;
  if (!db.prepare(`SELECT 1 FROM ${table} WHERE ${moves}`).get()) return 0;
  const unconcerned = db
    .prepare<[string, string], { name: string; sql: string }>(
      `SELECT name, sql FROM sqlite_schema
       WHERE type = 'trigger' AND tbl_name = ? COLLATE NOCASE AND NOT instr(lower(sql), ?)`,
    )
    .all(table, column);
  for (const { name } of unconcerned) db.prepare(`DROP TRIGGER ${quoteName(name)}`).run();
  const { changes } = db
    .prepare(`UPDATE OR ABORT ${table} SET ${column} = relay_ops_moved(${column}) WHERE ${moves}`)
    .run();
  for (const { sql } of unconcerned) db.prepare(sql).run();
  return changes;
}

const segmentsOf = (path: string) => path.split(/[/\\]/);

/** A path from a row may be anything, and one that cannot be looked at names nothing here. */
function identityOf(path: string): string | undefined {
  try {
    const { dev, ino } = statSync(path, { bigint: true });
    return `${dev}:${ino}`;
  } catch {
    return undefined;
  }
}

const exists = (path: string) => identityOf(path) !== undefined;
const hasDatabase = (root: string) => exists(join(root, DATABASE_FILE));
const isSameFolder = (a: string, b: string) =>
  a === b || (exists(a) && identityOf(a) === identityOf(b));
