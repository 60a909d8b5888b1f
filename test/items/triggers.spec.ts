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
});
