import { copyFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from '@jest/globals';
import Database from 'better-sqlite3';
import fc from 'fast-check';
import { withSavedAttached } from '../../src/engine/base/sqlite/table-pair.js';
import { writeRows, writing } from '../../src/engine/restore/changes/rows/write-rows.js';
import { countAllChanges, diffRows } from '../../src/engine/snapshots/inspect/row-diff.js';
import { tempDirectory } from '../support/cleanup.js';

function run(path, sql) {
  const db = new Database(path);
  db.exec(`PRAGMA foreign_keys = OFF; PRAGMA synchronous = OFF; ${sql}`).close();
}

/** A database as it was saved, and the same after `since`. */
function databases(before, since) {
  const folder = tempDirectory();
  const [saved, live] = [join(folder, 'saved'), join(folder, 'live')];
  run(saved, before);
  copyFileSync(saved, live);
  run(live, since);
  const reading = (use) => withSavedAttached(live, saved, use);
  return {
    restore: (selection) =>
      writing(live, saved, (db) => {
        const { report } = writeRows(db, selection);
        db.exec('COMMIT');
        return report;
      }),
    stamp: (selection) => writing(live, saved, (db) => writeRows(db, selection).stamp),
    rows: (sql) => reading((db) => db.prepare(sql).raw().all()),
    counts: () => reading(countAllChanges).tables,
    warnings: () => reading(countAllChanges).warnings,
    diff: (table, query?) =>
      reading((db) => diffRows(db, { table, limit: 99, offset: 0, ...query })),
  };
}

function refusal(action) {
  try {
    action();
  } catch (error) {
    return { code: error.code, conflicts: error.fields?.conflicts };
  }
  throw new Error('It was not refused');
}

const FAMILY = `
  CREATE TABLE a (id TEXT PRIMARY KEY, v);
  CREATE TABLE b (id TEXT PRIMARY KEY, a REFERENCES A, v);
  CREATE TABLE c (id INTEGER PRIMARY KEY, b TEXT REFERENCES b(id) ON DELETE CASCADE, up REFERENCES c);
  INSERT INTO a VALUES ('a1', 1), ('a2', 2);
  INSERT INTO b VALUES ('b1', 'a1', 1);
  INSERT INTO c VALUES (1, 'b1', NULL), (2, NULL, 1);`;

describe('comparing rows', () => {
  it('counts by key and content, also for a table that only one side has', () => {
    const cell = databases(
      `${FAMILY} CREATE TABLE gone (x); INSERT INTO gone VALUES (1)`,
      `UPDATE a SET v = 9 WHERE id = 'a1'; DELETE FROM a WHERE id = 'a2'; INSERT INTO a VALUES ('a3', 3), ('a4', 4);
       DROP TABLE gone; CREATE TABLE later (x PRIMARY KEY); INSERT INTO later VALUES (1);
       ALTER TABLE b ADD COLUMN n TEXT DEFAULT "none"; ALTER TABLE b ADD COLUMN m TEXT DEFAULT 5`,
    );
    expect(cell.counts().map(Object.values)).toEqual([
      ['a', 2, 3, 1, 2, 1],
      ['b', 1, 1, 0, 0, 0],
      ['c', 2, 2, 0, 0, 0],
      ['gone', 1, null, 1, 0, 0],
      ['later', null, 1, 0, 1, 0],
    ]);
    expect(cell.diff('a', { limit: 3 })).toMatchObject({
      total: 4,
      rows: [
        { key: 'a1', name: null, change: 'changed', columns: { v: { snapshot: 1, against: 9 } } },
        {
          key: 'a2',
          name: null,
          change: 'added',
          columns: { id: { snapshot: 'a2' }, v: { snapshot: 2 } },
        },
        {
          key: 'a3',
          name: null,
          change: 'removed',
          columns: { id: { against: 'a3' }, v: { against: 3 } },
        },
      ],
    });
    expect(cell.diff('a', { change: 'removed', offset: 1 })).toMatchObject({
      total: 2,
      rows: [{ key: 'a4' }],
    });
    expect([cell.diff('gone').rows[0].key, cell.diff('later').rows[0].key]).toEqual([1, 1]);
  });

  it('sees a change of letter case, cuts long values and masks secrets', () => {
    const cell = databases(
      `CREATE TABLE settings (key TEXT PRIMARY KEY, value TEXT COLLATE NOCASE);
       INSERT INTO settings VALUES ('auth.apiKey', 'one'), ('long', printf('%.20000c', 'x')), ('name', 'ann'),
         ('snapshot.retention.maxCount', 'a'), ('url', 'http://me:pw@host')`,
      "UPDATE settings SET value = upper(value); DELETE FROM settings WHERE key IN ('long', 'url')",
    );
    expect(cell.diff('settings').rows.map(({ key, columns }) => [key, columns.value])).toEqual([
      ['auth.apiKey', { snapshot: '********', against: '********' }],
      ['long', { snapshot: { $cut: 'x'.repeat(10_000), length: 20_000 } }],
      ['name', { snapshot: 'ann', against: 'ANN' }],
      ['url', { snapshot: '********' }],
    ]);
  });
});

describe('restoring rows', () => {
  it.each([
    [
      'a 64-bit key',
      'k INTEGER PRIMARY KEY, v)',
      '(9007199254740993, 1), (9007199254740992, 2)',
      { $int: '9007199254740993' },
    ],
    ['a blob', 'k BLOB PRIMARY KEY, v)', "(x'00ff', 1), (x'00', 2)", { $blob: 'AP8=' }],
    ['text that reads as a number', 'k TEXT PRIMARY KEY, v)', "('5', 1), ('5.0', 2)", '5'],
    [
      'a compound key',
      'k, v, PRIMARY KEY (v, k)) WITHOUT ROWID',
      "('x', 1), ('x', 2)",
      { v: 1, k: 'x' },
    ],
    ['no key', 'k, v)', "('x', 1), ('x', 2)", 1],
    ['a key with several NULLs', 'k TEXT PRIMARY KEY, v)', '(NULL, 1), (NULL, 2)', 1],
  ])('takes %s as the comparison gives it', (_, columns, rows, key) => {
    const table = 'odd "name"; --';
    const quoted = '"odd ""name""; --"';
    const cell = databases(
      `CREATE TABLE ${quoted} (${columns}; INSERT INTO ${quoted} VALUES ${rows}`,
      `DELETE FROM ${quoted}`,
    );
    expect(cell.diff(table).rows.map((row) => row.key)).toContainEqual(key);
    expect(cell.restore({ rows: [{ table, key }] }).rows).toEqual([
      { table, key, change: 'added' },
    ]);
    expect(cell.rows(`SELECT v FROM ${quoted}`)).toEqual([[1]]);
  });

  it('brings missing parents along at any depth, and leaves those that are there', () => {
    const cell = databases(FAMILY, 'DELETE FROM c; DELETE FROM b; UPDATE a SET v = 9');
    expect(cell.restore({ rows: [{ table: 'c', key: 2 }] }).broughtAlong).toEqual([
      { table: 'c', key: 1 },
      { table: 'b', key: 'b1' },
    ]);
    expect(cell.rows('PRAGMA main.foreign_key_check')).toEqual([]);
    expect(cell.rows('SELECT v FROM a')).toEqual([[9], [9]]);
  });

  it('gives newer columns their defaults, and reports a column or a table that was dropped', () => {
    const cell = databases(
      `${FAMILY} CREATE INDEX by_up ON c (up)`,
      `ALTER TABLE a DROP COLUMN v; ALTER TABLE a ADD COLUMN n NOT NULL DEFAULT 'usual';
       UPDATE a SET n = 'other'; DELETE FROM a WHERE id = 'a2'; DROP TABLE c`,
    );
    const { warnings } = cell.restore({ tables: ['a', 'c'] });
    expect(cell.rows('SELECT * FROM a').flat()).toEqual(['a1', 'usual', 'a2', 'usual']);
    expect(cell.rows('SELECT id FROM main.c INDEXED BY by_up ORDER BY up')).toEqual([[1], [2]]);
    expect(warnings).toEqual([
      expect.stringContaining('table c'),
      expect.stringContaining('column v'),
      expect.stringContaining('column n'),
    ]);
  });

  it('keeps the order of insertion, and lets rows trade unique values', () => {
    const cell = databases(
      "CREATE TABLE t (id TEXT PRIMARY KEY, u UNIQUE); INSERT INTO t VALUES ('z', 1), ('y', 2), ('x', 3)",
      "DELETE FROM t WHERE id = 'z'; UPDATE t SET u = -u; UPDATE t SET u = 5 + u",
    );
    cell.restore({ tables: ['t'] });
    expect(cell.rows('SELECT * FROM t ORDER BY rowid').flat()).toEqual(['z', 1, 'y', 2, 'x', 3]);
  });

  it('lets triggers run, and says so', () => {
    const cell = databases(
      FAMILY,
      `UPDATE a SET v = 9; CREATE TABLE audit (id);
       CREATE TRIGGER noted AFTER UPDATE ON a BEGIN INSERT INTO audit VALUES (new.id); END`,
    );
    expect(cell.restore({ rows: [{ table: 'a', key: 'a1' }] }).warnings).toEqual([
      expect.stringContaining('triggers of a'),
    ]);
    expect(cell.rows('SELECT * FROM audit')).toEqual([['a1']]);
  });

  it.each([
    [
      'a dangling reference',
      "INSERT INTO a VALUES ('a3', 3); INSERT INTO b VALUES ('b2', 'a3', 2)",
      { tables: ['a'] },
      ['b', 'b2', 'refers to a "a3"'],
    ],
    [
      'a cascade',
      "INSERT INTO b VALUES ('b2', NULL, 2); INSERT INTO c VALUES (3, 'b2', NULL)",
      { tables: ['b'] },
      ['c', 3, 'would be deleted with b "b2"'],
    ],
    [
      'a unique value that is taken',
      "DELETE FROM a WHERE id = 'a2'; INSERT INTO a VALUES ('a3', 2); CREATE UNIQUE INDEX u ON a (v)",
      { rows: [{ table: 'a', key: 'a2' }] },
      ['a', 'a2', 'UNIQUE'],
    ],
    [
      'a table that would replace the row in the way',
      "DROP TABLE a; CREATE TABLE a (id TEXT PRIMARY KEY, v UNIQUE ON CONFLICT REPLACE); INSERT INTO a VALUES ('a3', 2)",
      { rows: [{ table: 'a', key: 'a2' }] },
      ['a', 'a2', 'UNIQUE'],
    ],
    [
      'a new column without a default',
      'DROP TABLE a; CREATE TABLE a (id TEXT PRIMARY KEY, v, n NOT NULL)',
      { rows: [{ table: 'a', key: 'a2' }] },
      ['a', 'a2', 'NOT NULL'],
    ],
    [
      'a trigger that deletes',
      "INSERT INTO a VALUES ('a3', 3); CREATE TRIGGER t AFTER DELETE ON a BEGIN DELETE FROM c WHERE id = 2; END",
      { tables: ['a'] },
      ['c', 2, 'trigger'],
    ],
    [
      'a parent that neither side has',
      'DROP TABLE b; CREATE TABLE b (id TEXT PRIMARY KEY, a, v REFERENCES a)',
      { tables: ['b'] },
      ['b', 'b1', 'neither'],
    ],
  ])(
    'refuses %s, names the row and changes nothing',
    (_, since, selection, [table, key, problem]) => {
      const cell = databases(FAMILY, since);
      const before = cell.counts();
      expect(refusal(() => cell.restore(selection))).toEqual({
        code: 'ROWS_CONFLICT',
        conflicts: [{ table, key, problem: expect.stringContaining(problem) }],
      });
      expect(cell.counts()).toEqual(before);
    },
  );

  it('writes nothing more once a trigger has rolled the transaction back', () => {
    const cell = databases(
      FAMILY,
      `UPDATE a SET v = 9;
       CREATE TRIGGER t BEFORE UPDATE ON a WHEN new.id = 'a1' BEGIN SELECT RAISE(ROLLBACK, 'no'); END`,
    );
    expect(refusal(() => cell.restore({ tables: ['a'] })).code).toBe('ROWS_CONFLICT');
    expect(cell.rows('SELECT v FROM a')).toEqual([[9], [9]]);
  });

  it.each([
    [{ tables: ['a; DROP TABLE b'] }, 'TABLE_NOT_FOUND'],
    [{ tables: ['sqlite_schema'] }, 'TABLE_NOT_FOUND'],
    [{ rows: [{ table: 'a', key: "' OR 1 --" }] }, 'ROW_NOT_FOUND'],
    [{ rows: [{ table: 'a', key: { 'id = id OR id': 'a1' } }] }, 'KEY_INVALID'],
    [{ rows: [{ table: 'c', key: 2 ** 53 }] }, 'KEY_INVALID'],
    [{ rows: [{ table: 'c', key: { $int: '9223372036854775808' } }] }, 'KEY_INVALID'],
  ])('refuses %j', (selection, code) => {
    expect(refusal(() => databases(FAMILY, '').restore(selection)).code).toBe(code);
  });

  it('makes any tables as they were, with the counts that the comparison gave', () => {
    const small = fc.integer({ min: 1, max: 6 });
    const write = fc.oneof(
      fc.tuple(small, small).map(([id, u]) => `REPLACE INTO p VALUES ('${id}', ${u});`),
      fc.tuple(small, small).map(([id, p]) => `REPLACE INTO k VALUES (${id}, '${p}');`),
      small.map((id) => `DELETE FROM p WHERE id = '${id}';`),
    );
    const writes = fc
      .array(write, { maxLength: 20, size: 'max' })
      .map((all) => `${all.join('')} DELETE FROM k WHERE p NOT IN (SELECT id FROM p);`);
    const SCHEMA = `CREATE TABLE p (id TEXT PRIMARY KEY, u UNIQUE);
      CREATE TABLE k (id INTEGER PRIMARY KEY, p TEXT REFERENCES p ON DELETE CASCADE);`;
    fc.assert(
      fc.property(writes, writes, (before, since) => {
        const cell = databases(SCHEMA + before, since);
        const differing = cell
          .counts()
          .filter((table) => table.added + table.removed + table.changed > 0);
        expect(differing).toMatchObject(cell.restore({ tables: ['k', 'p'] }).tables);
        for (const table of ['k', 'p'])
          expect(cell.rows(`SELECT * FROM main.${table} ORDER BY id`)).toEqual(
            cell.rows(`SELECT * FROM saved.${table} ORDER BY id`),
          );
      }),
      { seed: 12, numRuns: 40 },
    );
  });
});

describe('rows of a table whose schema has changed', () => {
  const BEFORE = `CREATE TABLE t (id INTEGER PRIMARY KEY, v); INSERT INTO t VALUES (1, 'A'), (2, 'B'), (3, 'C')`;
  const rebuilt = (columns, values) =>
    `CREATE TABLE n (${columns}); INSERT INTO n SELECT ${values} FROM t; DROP TABLE t; ALTER TABLE n RENAME TO t`;
  const ROW = { rows: [{ table: 't', key: 2 }] };

  it('are refused one by one under another key, which would name another row', () => {
    const cell = databases(
      BEFORE,
      `DELETE FROM t WHERE id = 2; ${rebuilt("id, v, org DEFAULT 'x', PRIMARY KEY (id, org)", "id, v, 'x'")}`,
    );
    expect(refusal(() => cell.restore(ROW)).code).toBe('ROWS_CONFLICT');

    cell.restore({ tables: ['t'] });
    expect(cell.rows('SELECT id, v FROM main.t ORDER BY id').join(' ')).toBe('1,A 2,B 3,C');
  });

  it('are refused if the snapshot has nothing for a column of the key', () => {
    const cell = databases(
      `CREATE TABLE a (id TEXT PRIMARY KEY); INSERT INTO a VALUES ('a1')`,
      'ALTER TABLE a RENAME id TO uid',
    );
    expect(refusal(() => cell.restore({ tables: ['a'] })).code).toBe('ROWS_CONFLICT');
  });

  it('keep a column that changed only its letter case, and name one that gets its default', () => {
    const cell = databases(
      BEFORE,
      `ALTER TABLE t RENAME v TO V; ALTER TABLE t ADD w; UPDATE t SET V = 'bad'`,
    );
    expect(cell.restore(ROW).warnings).toEqual([expect.stringMatching(/column w of t.*default/)]);
    expect(cell.rows('SELECT V FROM main.t WHERE id = 2')).toEqual([['B']]);
  });

  it.each([
    ['a key of another type', rebuilt('id TEXT PRIMARY KEY, v', "'0' || id, 'bad'")],
    [
      'a trigger',
      'DELETE FROM t; CREATE TRIGGER skip BEFORE INSERT ON t BEGIN SELECT RAISE(IGNORE); END',
    ],
  ])('are not reported as restored when %s keeps them from being written', (_cause, since) => {
    expect(refusal(() => databases(BEFORE, since).restore(ROW)).code).toBe('ROWS_CONFLICT');
  });
});

describe('rows of a table without a primary key', () => {
  const NOTES = `CREATE TABLE t (v); INSERT INTO t VALUES ('a'), ('b'), ('c')`;

  it.each([
    [
      'whose rowid was reused',
      `DELETE FROM t WHERE v = 'c'; INSERT INTO t VALUES ('new')`,
      3,
      'a b c new',
    ],
    ['after a VACUUM', `DELETE FROM t WHERE v = 'a'; VACUUM`, 1, 'a b c'],
    ['that only moved', `DELETE FROM t WHERE v = 'a'; VACUUM`, 3, 'b c'],
  ])('come back once and overwrite nothing: one %s', (_case, since, key, expected) => {
    const cell = databases(NOTES, since);
    for (let time = 0; time < 2; time++) cell.restore({ rows: [{ table: 't', key }] });
    expect(cell.rows('SELECT v FROM main.t ORDER BY v').join(' ')).toBe(expected);
  });

  it('are updated in place where a unique value shows that it is the same row', () => {
    const cell = databases(
      `CREATE TABLE t (u UNIQUE, v); INSERT INTO t VALUES (1, 'a')`,
      `UPDATE t SET v = 'bad'`,
    );
    expect(cell.restore({ rows: [{ table: 't', key: 1 }] }).warnings).toEqual([]);
    expect(cell.rows('SELECT * FROM main.t')).toEqual([[1, 'a']]);
  });

  it('bring their parents along, although both rowids were reused', () => {
    const fill = (name) => `INSERT INTO p VALUES ('${name}'); INSERT INTO t VALUES ('${name}')`;
    const cell = databases(
      `CREATE TABLE p (u UNIQUE); CREATE TABLE t (p REFERENCES p (u)); ${fill('old')}`,
      `DELETE FROM t; DELETE FROM p; ${fill('new')}`,
    );
    expect(cell.restore({ rows: [{ table: 't', key: 1 }] }).warnings).toContainEqual(
      expect.stringContaining('t has no primary key'),
    );
    expect(cell.rows('SELECT u FROM main.p JOIN main.t ON u = t.p ORDER BY u').join()).toBe(
      'new,old',
    );
  });
});

describe('virtual tables', () => {
  const INDEX = `CREATE VIRTUAL TABLE f USING fts5(body); INSERT INTO f VALUES ('tide'), ('quay'), ('buoy');`;

  it.each([
    [
      `DELETE FROM f WHERE rowid = 1; UPDATE f SET body = 'x' WHERE rowid = 2; INSERT INTO f VALUES ('y')`,
      [3, 3, 1, 1, 1],
    ],
    ['DROP TABLE f', [3, null, 3, 0, 0]],
  ])('are compared and restored after: %s', (since, counts) => {
    const cell = databases(INDEX, since);
    expect(cell.counts().map(Object.values)).toEqual([['f', ...counts]]);
    expect(cell.diff('f').rows[0]).toEqual({
      key: 1,
      name: null,
      change: 'added',
      columns: { body: { snapshot: 'tide' } },
    });

    cell.restore({ tables: ['f'] });
    expect(cell.rows(`SELECT rowid FROM main.f('tide OR quay OR x OR y')`)).toEqual([[1], [2]]);
  });

  it('are named where they cannot be compared', () => {
    const cell = databases(`${INDEX} CREATE VIRTUAL TABLE words USING fts5vocab(f, row)`, '');
    expect(cell.warnings()).toEqual([expect.stringContaining('words cannot be compared')]);
  });

  it.each([
    ['that only index another table', `fts5(v, content='t')`, ['f']],
    ['together with the table whose triggers fill them', 'fts5(v)', ['t', 'f']],
  ])('are not restored %s', (_case, module, tables) => {
    const cell = databases(
      `CREATE TABLE t (v); CREATE VIRTUAL TABLE f USING ${module};
       CREATE TRIGGER fill AFTER INSERT ON t BEGIN INSERT INTO f (rowid, v) VALUES (new.rowid, new.v); END`,
      `INSERT INTO t VALUES ('a')`,
    );
    expect(cell.counts()).toMatchObject([{ name: 'f', removed: 1 }, { name: 't' }]);
    expect(refusal(() => cell.restore({ tables })).code).toBe('ROWS_CONFLICT');
  });
});

describe('rows beside triggers and collations', () => {
  const UNIQUE = `CREATE TABLE t (id INTEGER PRIMARY KEY, v UNIQUE); INSERT INTO t VALUES (1, 'A'), (2, 'B');`;

  it('are not deleted on the way to trading values, which a trigger would take for real', () => {
    const cell = databases(
      `${UNIQUE} CREATE TABLE c (t); INSERT INTO c VALUES (1), (2);
       CREATE TRIGGER unlink AFTER DELETE ON t BEGIN UPDATE c SET t = NULL WHERE t = old.id; END`,
      `UPDATE t SET v = id; UPDATE t SET v = iif(id = 1, 'B', 'A')`,
    );
    expect(refusal(() => cell.restore({ tables: ['t'] })).conflicts).toHaveLength(2);
  });

  it('keep their planned values where a trigger of a later table updates them', () => {
    const cell = databases(
      `CREATE TABLE total (id PRIMARY KEY, n); CREATE TABLE t (id PRIMARY KEY); INSERT INTO total VALUES (1, 0);
       CREATE TRIGGER count AFTER INSERT ON t BEGIN UPDATE total SET n = n + 1; END; INSERT INTO t VALUES (1), (2)`,
      'DELETE FROM t; UPDATE total SET n = 0',
    );
    cell.restore({ tables: ['total', 't'] });
    expect(cell.rows('SELECT n FROM main.total')).toEqual([[2]]);
  });

  it('have another stamp once a row that a trigger overwrites has come', () => {
    const stampAfter = (since) =>
      databases(
        `CREATE TABLE t (id PRIMARY KEY); CREATE TABLE c (id PRIMARY KEY, note); INSERT INTO t VALUES (1);
         CREATE TRIGGER wipe AFTER INSERT ON t BEGIN INSERT INTO c VALUES (random(), 0); UPDATE c SET note = NULL; END`,
        `DELETE FROM t; ${since}`,
      ).stamp({ tables: ['t'] });
    expect(stampAfter('')).toBe(stampAfter(''));
    expect(stampAfter("INSERT INTO c VALUES (1, 'mine')")).not.toBe(stampAfter(''));
  });

  it('leave a trigger its own conflict clause', () => {
    const cell = databases(
      `${UNIQUE} CREATE TABLE mirror (id PRIMARY KEY, v);
       CREATE TRIGGER copy AFTER UPDATE ON t BEGIN INSERT OR REPLACE INTO mirror VALUES (new.id, new.v); END`,
      `UPDATE t SET v = 'bad' WHERE id = 1`,
    );
    cell.restore({ tables: ['t'] });
    expect(cell.rows('SELECT * FROM main.mirror')).toEqual([[1, 'A']]);
  });

  it('are refused if a trigger would replace another row', () => {
    const cell = databases(
      `${UNIQUE} CREATE TABLE Links (id INTEGER PRIMARY KEY, v UNIQUE);
       CREATE TRIGGER link AFTER INSERT ON t BEGIN INSERT OR REPLACE INTO links (v) VALUES (new.v); END`,
      `DELETE FROM t WHERE id = 1; INSERT INTO links VALUES (7, 'A'), (8, 'Z')`,
    );
    expect(refusal(() => cell.restore({ tables: ['t'] })).conflicts).toEqual([
      { table: 'Links', key: 7, problem: 'would be deleted by a trigger' },
    ]);
  });

  it('are refused if a trigger skips their removal', () => {
    const cell = databases(
      `${UNIQUE} CREATE TRIGGER keep BEFORE DELETE ON t BEGIN SELECT RAISE(IGNORE); END`,
      `INSERT INTO t VALUES (3, 'C')`,
    );
    expect(refusal(() => cell.restore({ tables: ['t'] })).conflicts).toMatchObject([{ key: 3 }]);
  });

  it('shift their unique values, under a trigger that spells the table otherwise', () => {
    const cell = databases(
      `CREATE TABLE t (id INTEGER PRIMARY KEY, v UNIQUE); INSERT INTO t VALUES (1, 2), (2, 3), (3, 4);
       CREATE TABLE log (id); CREATE TRIGGER note AFTER DELETE ON T BEGIN INSERT INTO log VALUES (old.id); END`,
      'UPDATE t SET v = id',
    );
    expect(cell.restore({ tables: ['t'] }).warnings).toEqual([expect.stringMatching(/triggers/)]);
    expect(cell.rows('SELECT v FROM main.t ORDER BY id').flat()).toEqual([2, 3, 4]);
    expect(cell.rows('SELECT * FROM main.log')).toEqual([]);
  });

  it('bring a dropped table’s triggers back unfired, but none that would fail its writes', () => {
    const cell = databases(
      `CREATE TABLE t (id INTEGER PRIMARY KEY, twice AS (id * 2)); CREATE TABLE log (id); CREATE TABLE gone (id);
       CREATE TRIGGER note AFTER INSERT ON t BEGIN INSERT INTO log VALUES (new.id); END;
       CREATE TRIGGER stale AFTER DELETE ON t BEGIN INSERT INTO gone VALUES (old.id); END;
       INSERT INTO t VALUES (1)`,
      'DROP TABLE t; DROP TABLE gone',
    );
    expect(cell.restore({ tables: ['t'] }).warnings).toContainEqual(
      expect.stringMatching(/stale of t stays out: no such table/),
    );
    expect(cell.rows("SELECT name FROM main.sqlite_schema WHERE type = 'trigger'")).toEqual([
      ['note'],
    ]);
    expect(cell.rows('SELECT * FROM main.log')).toEqual([[1]]);
  });

  it('stay while a child refers to them in another letter case', () => {
    const cell = databases(
      'CREATE TABLE p (id TEXT COLLATE NOCASE PRIMARY KEY); CREATE TABLE c (p TEXT REFERENCES p)',
      `INSERT INTO p VALUES ('north'); INSERT INTO c VALUES ('North')`,
    );
    expect(refusal(() => cell.restore({ tables: ['p'] })).conflicts).toMatchObject([
      { table: 'c' },
    ]);
  });
});
