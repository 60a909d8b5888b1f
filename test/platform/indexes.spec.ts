import { beforeAll, expect, it } from '@jest/globals';
import { startCell } from '../support/test-cell.js';

let cell;
beforeAll(async () => void (cell = await startCell()));

const planOf = (statement) =>
  cell
    .sql(`EXPLAIN QUERY PLAN ${statement}`)
    .map(({ detail }) => detail)
    .join('\n');

it.each(['project', 'schedule'])('finds the usage of a deleted %s without a scan', (owner) => {
  const refers = `${owner}_id IN (SELECT id FROM ${owner}s WHERE id = 'a')`;
  expect(planOf(`SELECT rowid FROM usage_ledger WHERE ${refers}`)).toContain(
    `INDEX relay_ops_usage_ledger_${owner}`,
  );
});

it.each(['TRUE', "status = 'a'", "project_id = 'a'", "status = 'a' AND project_id = 'a'"])(
  'lists the tasks where %s without sorting them',
  (filter) => {
    const order = 'priority, created_at DESC, rowid DESC';
    expect(planOf(`SELECT id FROM tasks WHERE ${filter} ORDER BY ${order} LIMIT 100`)).toMatch(
      /^.* INDEX relay_ops_tasks_\w*order.*$/,
    );
  },
);
