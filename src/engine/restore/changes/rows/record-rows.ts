import type { Database } from 'better-sqlite3';
import { CodedError } from '../../../base/errors.js';
import { hasColumns, quoteName } from '../../../base/sqlite/schema.js';
import { columnList, TablePair } from '../../../base/sqlite/table-pair.js';
import {
  ALSO_DELETED,
  goesWith,
  kindOfTable,
  RECORD_KINDS,
  type RecordId,
  type RecordKind,
  RECORDS,
  UNDECLARED_LINKS,
} from '../../../policy/records.js';
import {
  addLaterRows,
  columnsWithRowid,
  createCopy,
  createLaterList,
  laterList,
  sameKey,
} from './later-rows.js';
import { allReferences, isOptional, type Reference } from './references.js';
import { cleared } from './reversal.js';

/** The keys of the rows of one table that belong to the records, in the order in which they were found. */
interface Reached {
  table: TablePair;
  keys: string;
  /** How many of them have had their children looked for. */
  followed: number;
}

/**
 * Lists the differences between the saved and the main database that belong to some records, and
 * returns their tables. From each record it follows the foreign keys downwards:
 *
 * - A row that is missing belongs to it, unless Relay keeps such rows when it deletes the record.
 * - A part, which is a row that cannot exist without its parent, belongs to a parent that still
 *   exists whether it was deleted, edited or added. So a table goes back to the rows that it had.
 * - Of any other row, only an empty link to a missing row belongs to it.
 *
 * @param schema Where the lists go.
 */
export function listRecordRows(
  db: Database,
  records: RecordId[],
  schema: 'temp' | 'saved',
): string[] {
  const declared = allReferences(db);
  const reached = new Map<string, Reached>();
  const of = (name: string): Reached => {
    const known = reached.get(name);
    if (known) return known;
    const table = new TablePair(db, name);
    createCopy(db, table, { schema: 'temp', name: `reached ${name}`, own: [], columns: table.key });
    createLaterList(db, schema, table);
    reached.set(name, { table, keys: `temp.${quoteName(`reached ${name}`)}`, followed: 0 });
    return of(name);
  };
  const isUsable = ({ child, from, parent, to }: Reference) =>
    ['main', 'saved'].every(
      (side) => hasColumns(db, child, from, side) && hasColumns(db, parent, to, side),
    );
  const reach = (name: string, alias: 's' | 'o', condition: (table: TablePair) => string) => {
    const { table, keys } = of(name);
    db.exec(`INSERT OR IGNORE INTO ${keys} SELECT ${columnList(alias, table.key)}
      FROM ${alias === 's' ? table.saved : table.other} WHERE ${condition(table)}`);
  };
  /** A query for the values that the children of some reached rows refer to. */
  const parents = ({ parent, to }: Reference, condition: string) => {
    const { table, keys } = of(parent);
    return `SELECT ${columnList('s', to)} FROM ${keys} AS k CROSS JOIN ${table.saved} ON ${sameKey(table, 's', 'k')} WHERE ${condition}`;
  };

  const follow = (kind: RecordKind) => {
    const round = [...reached.values()]
      .map((parent) => {
        const start = parent.followed;
        parent.followed =
          db.prepare<[], number>(`SELECT count(*) FROM ${parent.keys}`).pluck().get() ?? 0;
        return { table: parent.table, start, end: parent.followed };
      })
      .filter(({ start, end }) => end > start);
    for (const { table, start, end } of round) {
      const isNew = `k.oid > ${start} AND k.oid <= ${end}`;
      for (const reference of declared.filter((it) => it.parent === table.name && isUsable(it))) {
        const { child, from } = reference;
        if (!goesWith(kind, reference)) continue;
        const refers = (alias: string, condition: string) =>
          `(${columnList(alias, from)}) IN (${parents(reference, condition)})`;
        reach(child, 's', (it) => `${refers('s', isNew)} AND ${isMissing(it)}`);
        const standing = `${isNew} AND NOT ${isMissing(table)}`;
        if (
          isOptional(db, reference) ||
          kindOfTable(child) ||
          !db.prepare(parents(reference, standing)).get()
        )
          continue;
        reach(child, 's', () => refers('s', standing));
        reach(child, 'o', () => refers('o', standing));
      }
    }
    return round.length > 0;
  };

  // A task that goes with its project or workflow takes more with it, so those kinds come first.
  for (const kind of RECORD_KINDS.toSorted(
    (a, b) => Number(b in ALSO_DELETED) - Number(a in ALSO_DELETED),
  )) {
    const { table } = RECORDS[kind];
    for (const { id } of records.filter((record) => record.kind === kind)) {
      if (!hasRecord(db, { kind, id }, 'saved'))
        throw new CodedError('not_found', 'RECORD_NOT_FOUND', `The snapshot has no ${kind} ${id}.`);
      db.prepare(`INSERT OR IGNORE INTO ${of(table).keys} VALUES (?)`).run(id);
    }
    while (follow(kind));
  }
  for (const { table, keys } of reached.values()) addLaterRows(db, table, keys);

  const undeclared = UNDECLARED_LINKS.map(({ child, column, parent }) => ({
    child,
    from: [column],
    parent,
    to: ['id'],
    onDelete: 'SET NULL',
  }));
  const owners = new Set(
    [...reached.values()].filter(({ followed }) => followed > 0).map(({ table }) => table.name),
  );
  for (const reference of [...declared, ...undeclared]) {
    if (!owners.has(reference.parent) || !isUsable(reference) || !isOptional(db, reference))
      continue;
    const missing = parents(reference, isMissing(of(reference.parent).table));
    listClearedLinks(db, of(reference.child).table, reference.from, missing);
  }
  return [...reached.keys()].filter((name) => db.prepare(`SELECT 1 FROM ${laterList(name)}`).get());
}

export function hasRecord(db: Database, { kind, id }: RecordId, schema = 'main'): boolean {
  const { table } = RECORDS[kind];
  return (
    hasColumns(db, table, ['id'], schema) &&
    db.prepare(`SELECT 1 FROM ${schema}.${table} WHERE id = ?`).get(id) !== undefined
  );
}

/** The condition that the main database lacks the saved row. */
function isMissing({ other, sameKey }: TablePair): string {
  return `(NOT EXISTS (SELECT 1 FROM ${other} WHERE ${sameKey}))`;
}

/** Each such row is listed as it was saved but for its link, so that nothing else of it differs. */
function listClearedLinks(db: Database, table: TablePair, link: string[], parents: string): void {
  const list = laterList(table.name);
  const rows = `FROM ${table.saved} CROSS JOIN ${table.other} ON ${table.sameKey}
    WHERE (${columnList('s', link)}) IN (${parents}) AND o.${quoteName(link[0] ?? '')} IS NULL`;
  const values = columnsWithRowid(table).map(
    (name) => `${table.shared.includes(name) ? 's' : 'o'}.${quoteName(name)}`,
  );
  db.exec(`INSERT OR IGNORE INTO ${list} SELECT true, ${values.join(', ')} ${rows};
    UPDATE ${list} AS l SET ${cleared(link)}
    WHERE (${columnList('l', table.key)}) IN (SELECT ${columnList('s', table.key)} ${rows})`);
}
