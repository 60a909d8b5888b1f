import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import * as fs from 'node:fs';
import { join } from 'node:path';
import type { Database } from 'better-sqlite3';
import { INCLUDED_DIRS, SCRATCH_PREFIX } from '../../src/engine/base/cell-layout.js';
import { withDatabase } from '../../src/engine/base/sqlite/database-file.js';

// Reads Cells and snapshots with SQLite and the system's tools alone, so that the engine is not its own judge.

/** One line for each row and file, so that two states compare as sets. */
export type Facts = ReadonlySet<string>;

export interface StoredDocument {
  id: string;
  name: string;
  filename: string;
  size: number;
}

export interface Content {
  facts: Facts;
  documents: StoredDocument[];
  /** What is wrong with this state in itself. */
  problems: string[];
}

/** The server writes it at every start. */
const PLUGIN_LOG = 'logs/plugins.log';

const ROW_FACTS = `
  SELECT 'document ' || original_name FROM documents
  UNION SELECT 'log ' || event FROM agent_logs
  UNION SELECT 'project ' || name FROM projects`;

/** An app keeps it open with a write-ahead log, so it is known by its rows and not by its bytes. */
export const APP_DATABASE = 'shop/orders.db';

const DATABASES_OF_CELL = ['relay.db', 'relay.db-wal', 'relay-auth.db'];

const digest = (data: Buffer) => createHash('sha256').update(data).digest('hex').slice(0, 16);

/** An upload is known by its content, since a client that got no answer never learns its name. */
export const uploadFact = (data: Buffer) => `upload ${digest(data)}`;

/** Reads a copy of the database and its log, and so sees what a start after a crash would see. */
export function readCell(root: string, scratch: string): Content {
  fs.rmSync(scratch, { recursive: true, force: true });
  fs.mkdirSync(scratch);
  for (const name of DATABASES_OF_CELL)
    if (fs.existsSync(join(root, name))) fs.copyFileSync(join(root, name), join(scratch, name));
  return readContent(root, scratch);
}

export function readSnapshot(folder: string, scratch: string): Content {
  fs.rmSync(scratch, { recursive: true, force: true });
  execFileSync('sh', [join(folder, 'restore.sh'), scratch], { stdio: 'pipe' });
  return readContent(scratch, scratch);
}

/** What keeps a state from being whole and as `expected`. The `undecided` facts may be there or not. */
export function departures(
  { facts: found, problems }: Content,
  expected: Facts,
  undecided: Facts = new Set(),
): string[] {
  const onlyIn = (one: Facts, other: Facts) =>
    [...one].filter((fact) => !other.has(fact) && !undecided.has(fact));
  return [
    ...problems,
    ...onlyIn(expected, found).map((fact) => `lacks ${fact}`),
    ...onlyIn(found, expected).map((fact) => `has a stray ${fact}`),
  ];
}

export function about(subject: string, violations: string[]): string[] {
  return violations.map((violation) => `${subject} ${violation}`);
}

/** The paths under `root`, from there. Links are not followed. */
export function* walk(root: string, directory = ''): Generator<[string, fs.Stats]> {
  for (const name of fs.readdirSync(join(root, directory))) {
    const path = join(directory, name);
    const stats = fs.lstatSync(join(root, path));
    yield [path, stats];
    if (stats.isDirectory()) yield* walk(root, path);
  }
}

function readContent(root: string, databases: string): Content {
  const { faults, rows, documents } = withDatabase(join(databases, 'relay.db'), (db) => ({
    faults: column(db, 'PRAGMA integrity_check').filter((fault) => fault !== 'ok'),
    rows: column(db, ROW_FACTS),
    documents: db
      .prepare<[], StoredDocument>(
        'SELECT id, original_name AS name, filename, size FROM documents',
      )
      .all(),
  }));
  const auth = join(databases, 'relay-auth.db');
  const logins = fs.existsSync(auth)
    ? withDatabase(auth, (db) => column(db, "SELECT 'login ' || name FROM logins"))
    : [];
  const app = join(root, APP_DATABASE);
  const orders = fs.existsSync(app)
    ? withDatabase(app, (db) => [
        ...column(db, "SELECT 'order ' || name FROM orders"),
        ...column(db, "SELECT 'app database ' || integrity_check FROM pragma_integrity_check"),
      ])
    : [];
  const lacksFile = ({ filename, size }: StoredDocument) =>
    fs.statSync(join(root, 'uploads', filename), { throwIfNoEntry: false })?.size !== size;
  return {
    facts: new Set([...rows, ...logins, ...orders, ...fileFacts(root)]),
    documents,
    problems: [
      ...faults.map((fault) => `fails the integrity check: ${fault}`),
      ...documents.filter(lacksFile).map(({ name }) => `has the row of ${name} without its file`),
    ],
  };
}

export function column(db: Database, query: string): string[] {
  return db.prepare<[], string>(query).pluck().all();
}

function* fileFacts(root: string): Generator<string> {
  for (const top of INCLUDED_DIRS.filter((name) => fs.existsSync(join(root, name)))) {
    for (const [path, stats] of walk(root, top)) {
      if (path === PLUGIN_LOG || path.includes(SCRATCH_PREFIX)) continue;
      const absolute = join(root, path);
      if (stats.isDirectory()) yield `directory ${path}`;
      else if (stats.isSymbolicLink()) yield `link ${path} ${fs.readlinkSync(absolute)}`;
      else if (top === 'uploads') yield uploadFact(fs.readFileSync(absolute));
      else yield `file ${path} ${stats.mode.toString(8)} ${digest(fs.readFileSync(absolute))}`;
    }
  }
}
