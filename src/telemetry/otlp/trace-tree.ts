import type { Pipeline } from '../../platform/database/writer.js';

/**
 * A row of a trace has the id `<trace>-<its own span id>-<its parent's>`, where a log record gets
 * a span id of our making and the span that it was written in as its parent. A model call's usage row has
 * the id of its log row. So a span that is sent again is not stored again, and the index of ids holds
 * each trace's tree, whose spans may come in any order and in any number of requests.
 */
export function traceRowId(traceId: string, ownId: string, parentId = ''): string {
  return `${traceId}-${ownId}-${parentId}`;
}

const OWN = 'substr(id, 34, 16)';
const PARENT = 'substr(id, 51)';
/** A full stop is the character after the hyphen. */
const startsWith = (prefix: string) => `id > ${prefix} || '-' AND id < ${prefix} || '.'`;
const IN_TRACE = startsWith('@trace');

const INHERIT_TASKS = `
  WITH RECURSIVE
    nodes AS MATERIALIZED (SELECT id, ${PARENT} AS parent, task_id FROM agent_logs WHERE ${IN_TRACE}),
    tied(id, task_id) AS (
      SELECT id, task_id FROM nodes WHERE task_id NOT NULL
      UNION SELECT nodes.id, tied.task_id FROM tied
        JOIN nodes ON nodes.parent = substr(tied.id, 34, 16) AND nodes.task_id IS NULL)
  UPDATE agent_logs SET task_id = tied.task_id FROM tied
  WHERE agent_logs.id = tied.id AND +agent_logs.task_id IS NULL`;

const TIE_USAGE = `
  UPDATE usage_ledger SET task_id = (SELECT task_id FROM agent_logs WHERE id = usage_ledger.id)
  WHERE ${IN_TRACE} AND +task_id IS NULL
    AND (SELECT task_id FROM agent_logs WHERE id = usage_ledger.id) NOT NULL`;

const DROP_TOTALS = `
  WITH RECURSIVE above(span) AS (
    SELECT ${PARENT} FROM usage_ledger
    WHERE ${IN_TRACE} AND coalesce(total_tokens, cost_micros) NOT NULL
    UNION SELECT ${PARENT} FROM above JOIN agent_logs ON ${startsWith("@trace || '-' || span")})
  DELETE FROM usage_ledger WHERE ${IN_TRACE} AND ${OWN} IN above`;

/**
 * Applies what the new rows of these traces tell of the others. A row without a task takes that of the
 * nearest span above it. A call that has a measured call below it only repeats that one's usage.
 */
export function reconcileTraces(pipeline: Pipeline, traceIds: string[]): void {
  const rows = traceIds.map((trace) => [{ trace }]);
  for (const sql of [INHERIT_TASKS, DROP_TOTALS, TIE_USAGE]) pipeline.runForEach(sql, rows);
}
