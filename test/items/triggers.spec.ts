import { beforeAll, describe, expect, it } from '@jest/globals';
import { takeSnapshot } from '../snapshots/helpers.js';
import { startCell } from '../support/test-cell.js';

const SCHEMA = [
  'CREATE TABLE orders (id PRIMARY KEY, state)',
  'CREATE TABLE parcels (id PRIMARY KEY, order_id REFERENCES orders, note)',
  'CREATE TABLE counts (name PRIMARY KEY, n)',
  'CREATE TABLE notes (id PRIMARY KEY)',
  'CREATE TABLE audit (id)',
  "INSERT INTO counts VALUES ('orders', 0), ('notes', 0)",
  `CREATE TRIGGER noted AFTER INSERT ON notes BEGIN INSERT INTO audit VALUES (new.id);
     UPDATE counts SET n = n + 1 WHERE name = 'notes'; END`,
  "CREATE TRIGGER erased AFTER DELETE ON notes BEGIN UPDATE counts SET n = n - 1 WHERE name = 'notes'; END",
  "CREATE TRIGGER kept BEFORE DELETE ON audit BEGIN SELECT RAISE(ABORT, 'append only'); END",
  `CREATE TRIGGER placed AFTER INSERT ON orders BEGIN UPDATE counts SET n = n + 1 WHERE name = 'orders';
     INSERT INTO parcels VALUES ('for ' || new.id, new.id, 'new'); END`,
  `CREATE TRIGGER dropped AFTER DELETE ON orders BEGIN UPDATE counts SET n = n - 1 WHERE name = 'orders';
     DELETE FROM parcels WHERE order_id = old.id; END`,
  `CREATE TRIGGER reopened AFTER UPDATE ON orders WHEN new.state = 'open' BEGIN
     UPDATE parcels SET note = NULL WHERE order_id = new.id; END`,
];

describe('a change beside the user’s own triggers', () => {
  let cell;
  const rows = () =>
    ['orders', 'parcels', 'counts'].map((table) => cell.sql(`SELECT * FROM ${table} ORDER BY 1`));
  const run = async (...args) =>
    expect(await cell.run([...args, '--yes'])).toMatchObject({ code: 0 });

  /** Takes a snapshot of a new order with a note on its parcel. */
  function saveOrder(id) {
    cell.sql("INSERT INTO orders VALUES (?, 'open')", id);
    cell.sql("UPDATE parcels SET note = 'fragile' WHERE order_id = ?", id);
    return takeSnapshot(cell);
  }

  beforeAll(async () => {
    cell = await startCell();
    for (const statement of SCHEMA) cell.sql(statement);
  });

  it('is undone together with the values that they overwrote', async () => {
    const saved = await saveOrder('a');
    cell.sql("UPDATE orders SET state = 'sent'");
    const before = rows();

    await run('snapshot', 'restore', saved.id, '--row', 'orders:a');
    expect(cell.sql('SELECT note FROM parcels')).toEqual([{ note: null }]);
    await run('undo');

    expect(rows()).toEqual(before);
  });

  it('is undone after later work, and leaves a count right and an audit trail whole', async () => {
    cell.sql("INSERT INTO notes VALUES ('lost')");
    const saved = await takeSnapshot(cell);
    cell.sql('DELETE FROM notes');
    await run('snapshot', 'restore', saved.id, '--row', 'notes:lost');
    cell.sql("INSERT INTO notes VALUES ('later')");

    await run('undo');

    expect(cell.sql("SELECT id, n FROM notes, counts WHERE name = 'notes'")).toEqual([
      { id: 'later', n: 1 },
    ]);
    expect(cell.sql('SELECT id FROM audit').map(({ id }) => id)).toEqual(['lost', 'lost', 'later']);
  });

  it('is reverted without being counted twice', async () => {
    const from = await saveOrder('c');
    const before = rows();
    cell.sql("DELETE FROM orders WHERE id = 'c'");
    const to = await takeSnapshot(cell);

    await run('revert', '--from', from.id, '--to', to.id);

    expect(rows()).toEqual(before);
  });

  // Tables are written in the order of their names, so each kind stands on both sides of `books`.
  describe('that fill tables whose rows SQLite numbers', () => {
    const FILLED = {
      a_keyless: '(book, shelf TEXT)',
      a_numbered: '(id INTEGER PRIMARY KEY, book, shelf TEXT)',
      a_stamped: "(book, shelf TEXT, at DEFAULT (strftime('%f') || random()))",
      z_keyless: '(book, shelf TEXT)',
      z_numbered: '(id INTEGER PRIMARY KEY, book, shelf TEXT)',
      z_unique: '(id INTEGER PRIMARY KEY AUTOINCREMENT, book UNIQUE, shelf TEXT)',
    };
    const names = Object.keys(FILLED);
    const filled = () => names.map((name) => cell.sql(`SELECT * FROM ${name} ORDER BY book, 1`));
    const add = (id) => cell.sql('INSERT INTO books VALUES (?)', id);
    const remove = (id) => cell.sql('DELETE FROM books WHERE id = ?', id);

    beforeAll(() => {
      cell.sql('CREATE TABLE books (id PRIMARY KEY)');
      for (const [name, columns] of Object.entries(FILLED)) {
        cell.sql(`CREATE TABLE ${name} ${columns}`);
        cell.sql(`CREATE TRIGGER fill_${name} AFTER INSERT ON books
          BEGIN INSERT INTO ${name} (book, shelf) VALUES (new.id, 7); END`);
        cell.sql(`CREATE TRIGGER empty_${name} AFTER DELETE ON books
          BEGIN DELETE FROM ${name} WHERE book = old.id; END`);
      }
    });

    it('brings each row back once, and can be undone', async () => {
      for (const id of ['a', 'b', 'c']) add(id);
      const from = await takeSnapshot(cell);
      const saved = filled();
      remove('a');
      const to = await takeSnapshot(cell);
      const damaged = filled();
      const tables = ['books', ...names].flatMap((name) => ['--table', name]);

      for (const command of [
        ['revert', '--from', from.id, '--to', to.id],
        ['snapshot', 'restore', from.id, ...tables],
      ]) {
        await run(...command);
        expect(filled()).toEqual(saved);
        await run('undo');
        expect(filled()).toEqual(damaged);
      }
    });

    it('brings a row back once after a later one has taken its rowid', async () => {
      add('d');
      const from = await takeSnapshot(cell);
      remove('d');
      const to = await takeSnapshot(cell);
      add('e');

      const tables = ['books', 'a_keyless', 'z_keyless'].flatMap((name) => ['--table', name]);
      await run('revert', '--from', from.id, '--to', to.id, ...tables);

      for (const rows of filled()) expect(rows.map(({ book }) => book).join('')).toBe('bcde');
    });

    it('brings back a row whose number is -1', async () => {
      cell.sql("INSERT INTO a_numbered VALUES (-1, 'unknown', 0), (0, 'unknown', 0)");
      const saved = await takeSnapshot(cell);
      cell.sql('DELETE FROM a_numbered WHERE id <= 0');

      await run('snapshot', 'restore', saved.id, '--table', 'a_numbered');

      expect(cell.sql('SELECT id FROM a_numbered WHERE id <= 0')).toEqual([{ id: -1 }, { id: 0 }]);
    });

    it('lets a trigger add a row that it goes on to look up', async () => {
      cell.sql('CREATE TABLE posts (id PRIMARY KEY, topic)');
      cell.sql('CREATE TABLE topics (id INTEGER PRIMARY KEY, name UNIQUE)');
      cell.sql('CREATE TABLE filings (post, topic)');
      cell.sql(`CREATE TRIGGER filed AFTER INSERT ON posts BEGIN
        INSERT OR IGNORE INTO topics (name) VALUES (new.topic);
        INSERT INTO filings SELECT new.id, id FROM "Topics" WHERE name = new.topic; END`);
      cell.sql("INSERT INTO posts VALUES ('first', 'rye')");
      const saved = await takeSnapshot(cell);
      for (const table of ['posts', 'topics', 'filings']) cell.sql(`DELETE FROM ${table}`);

      await run('snapshot', 'restore', saved.id, '--table', 'posts', '--table', 'topics');

      expect(cell.sql('SELECT * FROM filings')).toEqual([{ post: 'first', topic: 1 }]);
    });

    it('lets a trigger add a row whose number it goes on to use', async () => {
      cell.sql('CREATE TABLE boards (id PRIMARY KEY)');
      cell.sql('CREATE TABLE lanes (id INTEGER PRIMARY KEY, board)');
      cell.sql('CREATE TABLE cards (lane, board)');
      cell.sql(`CREATE TRIGGER opened AFTER INSERT ON boards BEGIN
        INSERT INTO lanes (board) VALUES (new.id);
        INSERT INTO cards VALUES (last_insert_rowid(), new.id); END`);
      cell.sql("INSERT INTO lanes VALUES (40, 'other')");
      cell.sql("INSERT INTO boards VALUES ('plan')");
      const saved = await takeSnapshot(cell);
      for (const rows of ['boards', 'cards', 'lanes WHERE id > 40'])
        cell.sql(`DELETE FROM ${rows}`);

      await run('snapshot', 'restore', saved.id, '--table', 'boards', '--table', 'lanes');

      expect(cell.sql('SELECT * FROM cards')).toEqual([{ lane: 41, board: 'plan' }]);
    });
  });
});
