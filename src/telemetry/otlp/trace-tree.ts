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
const startsWith = (prefix: string) => `id >= ${prefix} || '-' AND id < ${prefix} || '.'`;
const IN_TRACE = startsWith('@trace');
const IS_OF_SPAN = startsWith("@trace || '-' || span");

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

/** `below` tells for each span above a measured one whether tokens, and whether a cost, are given below it. */
const MEASURED_BELOW = `
  WITH RECURSIVE above(span, tokens, cost) AS (
    SELECT ${PARENT}, total_tokens NOT NULL, cost_micros NOT NULL FROM usage_ledger
    WHERE ${IN_TRACE} AND coalesce(total_tokens, cost_micros) NOT NULL
    UNION SELECT ${PARENT}, tokens, cost FROM above JOIN agent_logs ON ${IS_OF_SPAN}),
  below AS (SELECT span, max(tokens) AS tokens, max(cost) AS cost FROM above GROUP BY span)`;

const DROP_TOTALS = `${MEASURED_BELOW}
  DELETE FROM usage_ledger WHERE id IN (
    SELECT id FROM below CROSS JOIN usage_ledger ON ${IS_OF_SPAN}
    WHERE (tokens OR total_tokens IS NULL) AND (cost OR cost_micros IS NULL))`;

const emptiedIf = (measure: 'tokens' | 'cost', columns: string[]) =>
  columns.map((column) => `${column} = iif(${measure}, NULL, ${column})`).join(', ');

const TRIM_TOTALS = `${MEASURED_BELOW}
  UPDATE usage_ledger SET usage_completeness = 'partial',
    ${emptiedIf('tokens', ['input_tokens', 'output_tokens', 'total_tokens'])},
    ${emptiedIf('cost', ['cost_micros', 'pricing_version'])}
  FROM below WHERE ${IN_TRACE} AND ${OWN} = span
    AND (tokens AND total_tokens NOT NULL OR cost AND cost_micros NOT NULL)`;

/**
 * Applies what the new rows of these traces tell of the others. A row without a task takes that of the
 * nearest span above it. A span's tokens only repeat those of the calls below it, if they give any, and
 * so does its cost.
 */
export function reconcileTraces(pipeline: Pipeline, traceIds: string[]): void {
  const rows = traceIds.map((trace) => [{ trace }]);
  for (const sql of [INHERIT_TASKS, DROP_TOTALS, TRIM_TOTALS, TIE_USAGE])
    pipeline.runForEach(sql, rows);
}
