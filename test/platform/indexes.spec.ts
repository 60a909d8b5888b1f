import { beforeAll, expect, it } from '@jest/globals';
import { startCell } from '../support/test-cell.js';

let cell;
beforeAll(async () => void (cell = await startCell()));

const planOf = (statement) =>
  cell.sql(`EXPLAIN QUERY PLAN ${statement}`).map(({ detail }) => detail).join('\n');

it.each(['project', 'schedule'])('finds the usage of a deleted %s without a scan', (owner) => {
  const refers = `${owner}_id IN (SELECT id FROM ${owner}s WHERE id = 'a')`;
  expect(planOf(`SELECT rowid FROM usage_ledger WHERE ${refers}`)).toContain(`INDEX relay_ops_usage_ledger_${owner}`);
});
