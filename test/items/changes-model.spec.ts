import { copyFileSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { describe, expect, it } from '@jest/globals';
import Database from 'better-sqlite3';
import fc from 'fast-check';
import { changedRanges } from '../../src/engine/base/sqlite/changed-ranges.js';
import { TablePair, withSavedAttached } from '../../src/engine/base/sqlite/table-pair.js';
import {
  copyWrittenRows,
  laterList,
  listDifferences,
} from '../../src/engine/restore/changes/rows/later-rows.js';
import { listRecordRows } from '../../src/engine/restore/changes/rows/record-rows.js';
import { writeRows } from '../../src/engine/restore/changes/rows/write-rows.js';

// A state maps "table/id" to a row. Each table has two values and a link to its parent.
const PARENTS = { projects: null, tasks: 'projects', documents: 'tasks', notes: 'tasks' };
const TABLES = Object.keys(PARENTS);
const COLUMNS = ['a', 'b', 'link'];
const RUNS = { seed: 20300131, numRuns: 40 };

const tableOf = (name) => name.split('/')[0];
const parentOf = (name, row) => row.link && `${PARENTS[tableOf(name)]}/${row.link}`;
const same = (a, b) => COLUMNS.every((column) => a[column] === b[column]);

/** As in Relay, a task's documents outlive it, unless it goes with its project. */
function remove(state, name, isRoot = true) {
  state.delete(name);
  for (const [child, row] of state) {
    if (parentOf(child, row) !== name) continue;
    if (tableOf(child) === 'documents' && isRoot) state.set(child, { ...row, link: null });
    else remove(state, child, false);
  }
}

const edits = (actions, minLength = 0) =>
  fc.array(
    fc.record({
      action: fc.constantFrom(...actions),
      table: fc.constantFrom(...TABLES),
      row: fc.nat(5),
      value: fc.nat(5),
    }),
    { minLength, maxLength: minLength + 10, size: 'max' },
  );
const [START, EDITS] = [edits(['add'], 20), edits(['add', 'a', 'b', 'link', 'remove'])];

function edited(before, steps, era) {
  const state = new Map(before);
  const pick = (table, n) => {
    const names = [...state.keys()].filter((name) => tableOf(name) === table);
    return names.at(-1 - (n % names.length));
  };
  for (const [n, { action, table, row, value }] of steps.entries()) {
    const [name, link] = [pick(table, row), pick(PARENTS[table], value)?.split('/')[1] ?? null];
    if (table === 'notes' && !link) continue;
    if (action === 'add') state.set(`${table}/${era}${n}`, { a: 0, b: 0, link });
    else if (name && action === 'remove') remove(state, name);
    else if (name)
      state.set(name, { ...state.get(name), [action]: action === 'link' ? link : value });
  }
  return state;
}

/** The model: what differs is taken back where it is untouched since, and no link is left dangling. */
function takenBack(earlier, later, live) {
  const state = new Map(live);
  for (const name of new Set([...earlier.keys(), ...later.keys()])) {
    const [was, became, is] = [earlier, later, live].map((it) => it.get(name));
    if (!was && is && same(is, became)) state.delete(name);
    if (!became && !is) state.set(name, was);
    if (was && became && is)
      state.set(
        name,
        Object.fromEntries(COLUMNS.map((c) => [c, is[c] === became[c] ? was[c] : is[c]])),
      );
  }
  const isDangling = ([name, row]) => row.link && !state.has(parentOf(name, row));
  for (let found; (found = [...state].find(isDangling));) {
    const [name, row] = found;
    const is = live.get(name);
    if (is?.link === row.link) state.set(parentOf(name, row), live.get(parentOf(name, row)));
    else if (is || tableOf(name) !== 'notes') state.set(name, { ...row, link: is?.link ?? null });
    else state.delete(name);
  }
  return state;
}

function open(main, saved) {
  const db = new Database(':memory:').exec("PRAGMA foreign_keys = OFF; ATTACH ':memory:' AS saved");
  for (const [schema, state] of Object.entries({ main, saved })) {
    for (const [table, parent] of Object.entries(PARENTS))
      db.exec(`CREATE TABLE ${schema}.${table} (id TEXT PRIMARY KEY NOT NULL, a INT, b INT,
        link TEXT ${table === 'notes' ? 'NOT NULL' : ''} ${parent ? `REFERENCES ${parent}` : ''})`);
    fill(db, schema, state);
  }
  return db;
}

function fill(db, schema, state) {
  for (const table of TABLES) db.exec(`DELETE FROM ${schema}.${table}`);
  for (const [name, { a, b, link }] of state)
    db.prepare(`INSERT INTO ${schema}.${tableOf(name)} VALUES (?, ?, ?, ?)`).run(
      name.split('/')[1],
      a,
      b,
      link,
    );
}

function stateOf(db) {
  expect(db.pragma('main.foreign_key_check')).toEqual([]);
  const rows = TABLES.flatMap((table) =>
    db
      .prepare(`SELECT * FROM main.${table}`)
      .all()
      .map(({ id, ...row }) => [`${table}/${id}`, row]),
  );
  db.close();
  return new Map(rows);
}

function revert(earlier, later, live, overwrite, onWritten) {
  const db = open(later, earlier);
  const tables = TABLES.filter((table) => listDifferences(db, new TablePair(db, table)));
  fill(db, 'main', live);
  const { conflicts } = writeRows(
    db.exec('BEGIN'),
    { listed: tables, reverse: { overwrite, isUndo: false } },
    (plans) => onWritten?.(db, plans),
  );
  return { conflicts, state: stateOf(db) };
}

const histories = fc.tuple(START, EDITS, EDITS).map(([start, accident, since]) => {
  const earlier = edited(new Map(), start, 'e');
  const later = edited(earlier, accident, 'l');
  return { earlier, later, live: edited(later, since, 's') };
});

it('reverts as the model does, and lets the earlier state win only if told to', () => {
  let withConflicts = 0;
  const property = fc.property(histories, ({ earlier, later, live }) => {
    const [kept, overwritten] = [false, true].map((overwrite) =>
      revert(earlier, later, live, overwrite),
    );
    expect(kept.state).toEqual(takenBack(earlier, later, live));
    if (kept.conflicts.length === 0) expect(overwritten).toEqual(kept);
    else withConflicts++;
    for (const name of new Set([...earlier.keys(), ...later.keys()])) {
      const [was, became, is] = [earlier, later, overwritten.state].map((it) => it.get(name));
      if (!was || !became) expect(is).toEqual(was);
      else for (const c of COLUMNS) if (was[c] !== became[c]) expect(is[c]).toBe(was[c]);
    }
  });
  fc.assert(property, RUNS);
  expect(withConflicts).toBeGreaterThan(5);
});

it('undoes only what a restore wrote', () => {
  const property = fc.property(histories, EDITS, ({ earlier, later, live }, since) => {
    const record = new Database(':memory:');
    let tables;
    const { state: written } = revert(earlier, later, live, true, (db, plans) => {
      for (const plan of plans) copyWrittenRows(db, plan, record);
      tables = plans.map(({ table }) => table.name);
    });
    const now = edited(written, since, 'n');
    const db = open(now, live);
    db.exec('BEGIN');
    for (const list of tables.map(laterList)) {
      const rows = record.prepare(`SELECT * FROM ${list}`).raw();
      db.exec(`CREATE TEMP TABLE ${list} (${rows.columns().map(({ name }) => `"${name}"`)})`);
      for (const row of rows.all())
        db.prepare(`INSERT INTO ${list} VALUES (${row.map(() => '?')})`).run(row);
    }
    record.close();
    writeRows(db, { listed: tables, reverse: { overwrite: false, isUndo: true } });
    expect(stateOf(db)).toEqual(takenBack(live, written, now));
  });
  fc.assert(property, RUNS);
});

it('undeletes a record as if its deletion alone were reverted', () => {
  const kinds = fc.constantFrom('project', 'task');
  const property = fc.property(START, kinds, EDITS, (start, kind, since) => {
    const earlier = edited(new Map(), start, 'e');
    const name = [...earlier.keys()].find((it) => tableOf(it) === `${kind}s`);
    fc.pre(name !== undefined);
    const later = new Map(earlier);
    remove(later, name);
    // The model brings no parent along, so the projects stay.
    const live = edited(
      later,
      since.filter((it) => it.table !== 'projects' || it.action !== 'remove'),
      's',
    );
    const db = open(live, earlier);
    writeRows(db.exec('BEGIN'), { records: [{ kind, id: name.split('/')[1] }] });
    expect(stateOf(db)).toEqual(takenBack(earlier, later, live));
  });
  fc.assert(property, RUNS);
});

it('leaves out what had left the record before it was deleted, if the next state shows that', () => {
  let withLeavers = 0;
  const moves = edits(['link', 'a'], 5);
  const property = fc.property(
    START,
    moves,
    edits(['remove', 'link'], 5),
    (start, meanwhile, since) => {
      const earlier = edited(new Map(), start, 'e');
      const name = [...earlier.keys()].find((it) => tableOf(it) === 'projects');
      fc.pre(name !== undefined);
      const later = edited(
        earlier,
        meanwhile.filter(({ table }) => table === 'tasks'),
        'l',
      );
      remove(later, name);
      const live = edited(
        later,
        since.filter(({ table }) => table !== 'projects'),
        's',
      );
      const records = [{ kind: 'project', id: name.split('/')[1] }];
      const db = open(later, earlier);
      const listed = listRecordRows(db, records, 'saved');
      fill(db, 'main', live);
      writeRows(db.exec('BEGIN'), { records, listed });

      const belongs = (row) =>
        row === name || (earlier.get(row).link && belongs(parentOf(row, earlier.get(row))));
      const own = [...earlier].filter(([row]) => belongs(row));
      expect(stateOf(db)).toEqual(new Map([...live, ...own.filter(([row]) => !later.has(row))]));
      if (own.some(([row]) => later.has(row) && !live.has(row))) withLeavers++;
    },
  );
  fc.assert(property, RUNS);
  expect(withLeavers).toBeGreaterThan(2);
});

it('finds every differing row from the pages of two copies', () => {
  const folder = mkdtempSync(join(tmpdir(), 'relay-ops-test-'));
  const [earlier, later] = ['earlier', 'later'].map((name) => join(folder, name));
  const first = new Database(earlier).exec(`PRAGMA page_size = 512; CREATE TABLE t (v);
    WITH RECURSIVE n (i) AS (SELECT -99 UNION ALL SELECT i + 1 FROM n WHERE i < 300)
    INSERT INTO t (rowid, v) SELECT i * 30000000000000000, printf('%.*c', iif(i % 10, 20, 2000), 'a') FROM n`);
  first.close();
  const change = fc.tuple(
    fc.constantFrom(
      'DELETE FROM t WHERE @',
      "UPDATE t SET v = v || 'longer' WHERE @",
      // SQLite writes this in place, so that only an overflow page changes.
      "UPDATE t SET v = substr(v, 2) || 'z' WHERE @ AND length(v) > 1000",
      'INSERT OR IGNORE INTO t (rowid, v) SELECT rowid + 1, v FROM t WHERE @',
    ),
    fc.integer({ min: -99, max: 300 }),
    fc.nat(40),
  );
  const property = fc.property(fc.array(change, { maxLength: 3 }), (changes) => {
    copyFileSync(earlier, later);
    const writer = new Database(later).exec('PRAGMA synchronous = OFF');
    for (const [sql, from, count] of changes)
      writer.exec(
        sql.replace('@', `rowid / 30000000000000000 BETWEEN ${from} AND ${from + count}`),
      );
    writer.close();
    const ranges = changedRanges(earlier, later).get('t');
    const [fromPages, fromRows] = [ranges, undefined].map((among) =>
      withSavedAttached(later, earlier, (db) => {
        if (!listDifferences(db.exec('BEGIN'), new TablePair(db, 't'), among)) return [];
        return db
          .prepare(`SELECT * FROM ${laterList('t')} ORDER BY 2`)
          .raw()
          .safeIntegers()
          .all()
          .map(String);
      }),
    );
    expect(fromPages).toEqual(fromRows);
    expect(ranges.length).toBeLessThanOrEqual(changes.length * 30);
  });
  try {
    fc.assert(property, RUNS);
  } finally {
    rmSync(folder, { recursive: true });
  }
});

describe('beyond the model', () => {
  /** Both sides get `schema`, and then their own rows. */
  function pair(schema, saved, live) {
    const db = new Database(':memory:').exec(
      "PRAGMA foreign_keys = OFF; ATTACH ':memory:' AS saved",
    );
    for (const [side, rows] of Object.entries({ saved, main: live }))
      db.exec(`${schema}; ${rows}`.replaceAll('@', `${side}.`));
    return db;
  }
  const rowsOf = (db, table) => db.prepare(`SELECT * FROM main.${table} ORDER BY 1`).raw().all();

  it('keeps a link to a parent that comes along for another row, and warns of that parent', () => {
    const db = pair(
      `CREATE TABLE @projects (id TEXT PRIMARY KEY); CREATE TABLE @tasks (id TEXT PRIMARY KEY, p REFERENCES projects);
       CREATE TABLE @costs (id TEXT PRIMARY KEY, t REFERENCES tasks, p REFERENCES projects)`,
      "INSERT INTO @projects VALUES ('p'); INSERT INTO @tasks VALUES ('t', 'p'); INSERT INTO @costs VALUES ('c', 't', 'p')",
      '',
    );
    const { report } = writeRows(db.exec('BEGIN'), { records: [{ kind: 'task', id: 't' }] });
    expect(rowsOf(db, 'costs')).toEqual([['c', 't', 'p']]);
    expect(report.warnings).toEqual([expect.stringContaining('projects come along')]);
  });

  it.each([
    // Relay keeps what a task has made, unless the task goes with its project or workflow.
    ['task', ['agent_logs']],
    ['workflow', ['tasks', 'agent_logs', 'documents', 'learned_context']],
    [
      'project',
      [
        'workflows',
        'tasks',
        'conversations',
        'agent_logs',
        'documents',
        'learned_context',
        'workshop_runs',
      ],
    ],
    ['conversation', []],
  ])('brings back with a %s only what Relay deletes with one', (kind, expected) => {
    const links = {
      projects: '',
      workflows: 'projects',
      tasks: 'workflows',
      conversations: 'projects',
      agent_logs: 'tasks',
      documents: 'tasks',
      learned_context: 'tasks',
      agent_memory: 'tasks',
      workshop_runs: 'projects ON DELETE SET NULL',
    };
    const each = (statement) => Object.entries(links).map(statement).join(';');
    const db = pair(
      `${each(([table, parent]) => `CREATE TABLE @${table} (id TEXT PRIMARY KEY, link ${parent && `REFERENCES ${parent}`})`)};
       ALTER TABLE @documents ADD COLUMN chat REFERENCES conversations`,
      `${each(([table]) => `INSERT INTO @${table} (id, link) VALUES ('a', 'a')`)};
       INSERT INTO @documents VALUES ('of the chat', NULL, 'a')`,
      '',
    );
    const { rows, broughtAlong } = writeRows(db.exec('BEGIN'), {
      records: [{ kind, id: 'a' }],
    }).report;
    const own = rows.filter(
      ({ table }) => table !== `${kind}s` && !broughtAlong.some((it) => it.table === table),
    );
    expect(own.map(({ table }) => table).sort()).toEqual(expected.sort());
  });

  it('keeps the order of a chat’s messages, when new ones have taken some of their rowids', () => {
    const messages = (chat, ids) =>
      `INSERT INTO @conversations VALUES ('${chat}');
       INSERT INTO @chat_messages VALUES ${ids.map((id) => `('${id}', '${chat}')`)}`;
    const db = pair(
      `CREATE TABLE @conversations (id TEXT PRIMARY KEY);
       CREATE TABLE @chat_messages (id TEXT PRIMARY KEY, chat NOT NULL REFERENCES conversations)`,
      messages('old', ['d', 'a', 'c', 'b']),
      messages('new', ['x', 'y']),
    );
    writeRows(db.exec('BEGIN'), { records: [{ kind: 'conversation', id: 'old' }] });
    expect(
      db.prepare('SELECT id FROM main.chat_messages ORDER BY rowid').pluck().all().join(''),
    ).toBe('xydacb');
  });

  it.each([
    ['a unique value that is taken', '(id TEXT PRIMARY KEY, v UNIQUE)', false, [['b', 1]]],
    ['the same, overwriting', '(id TEXT PRIMARY KEY, v UNIQUE)', true, [['a', 1]]],
    [
      'a rowid that is taken',
      '(id, v)',
      false,
      [
        ['a', 1],
        ['b', 1],
      ],
    ],
    [
      'a compound key',
      '(id, v, PRIMARY KEY (id, v)) WITHOUT ROWID',
      false,
      [
        ['a', 1],
        ['b', 1],
      ],
    ],
  ])('reverts a deletion with %s', (_name, columns, overwrite, expected) => {
    const db = pair(`CREATE TABLE @t ${columns}`, "INSERT INTO @t VALUES ('a', 1)", '');
    listDifferences(db, new TablePair(db, 't'));
    writeRows(db.exec("INSERT INTO main.t VALUES ('b', 1); BEGIN"), {
      listed: ['t'],
      reverse: { overwrite, isUndo: false },
    });
    expect(rowsOf(db, 't')).toEqual(expected);
  });
});
