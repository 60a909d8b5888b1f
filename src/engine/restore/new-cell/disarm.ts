import type { Database } from 'better-sqlite3';
import { CodedError, messageOf } from '../../base/errors.js';
import { withDatabase } from '../../base/sqlite/database-file.js';
import { hasColumns, isSchemaFault, quoteName, tableNames } from '../../base/sqlite/schema.js';
import { scrubDatabase, vacuumDatabase } from '../../base/sqlite/scrub.js';
import type { SqlValue } from '../../base/sqlite/values.js';
import { isSecret } from '../../policy/secrets.js';

// Relay acts on its rows unasked. Within a minute of its start it fires due schedules, resumes
// workflows, runs queued tasks and handoffs, and polls channels. It also deletes whatever file a
// document names. So a clone's database has to lose all of that before any program opens it.

export interface Disarmed {
  table: string;
  rows: number;
  /** What became of those rows, such as `schedule(s) paused`. */
  change: string;
}

interface Step {
  table: string;
  change: string;
  /** Without it, the rows are deleted. */
  set?: string;
  where?: string;
  /** An older Relay lacks this column, and with it the danger. */
  ifColumn?: string;
}

/** These settings hold no secret, but lead to a login of the host's or to the original's bundles. */
const CONNECTIONS = /^(github\.|recovery\.|openai\.(account|oauth)|auth\.oauth|browser\..*Config$)/;

/** Children come before their parents. */
const HOST_TABLES = ['sync_ops', 'checkpoints', 'artifacts', 'scans'];

const STEPS: Step[] = [
  {
    table: 'schedules',
    change: 'schedule(s) paused',
    set: `status = 'paused'`,
    where: `status = 'active'`,
  },
  {
    table: 'user_table_triggers',
    change: 'table trigger(s) paused',
    set: `status = 'paused'`,
    where: `status = 'active'`,
  },
  {
    table: 'tasks',
    change: 'queued or running task(s) cancelled',
    set: `status = 'cancelled'`,
    where: `status IN ('queued', 'running')`,
  },
  {
    table: 'workflows',
    change: 'delayed workflow(s) no longer due',
    set: 'resume_at = NULL',
    where: 'resume_at IS NOT NULL',
    ifColumn: 'resume_at',
  },
  // Relay resumes a paused workflow by itself, once its question has an answer.
  {
    table: 'workflows',
    change: 'unfinished workflow(s) set back to draft',
    set: `status = 'draft'`,
    where: `status IN ('active', 'paused')`,
  },
  {
    table: 'agent_messages',
    change: 'open handoff(s) expired',
    set: `status = 'expired'`,
    where: `status IN ('pending', 'accepted', 'in_progress')`,
  },
  {
    table: 'channel_configs',
    change: 'channel(s) disabled, without address and login',
    set: `status = 'disabled', config = '{}'`,
  },
  {
    table: 'channel_bindings',
    change: 'channel conversation(s) paused',
    set: `status = 'paused'`,
    where: `status = 'active'`,
  },
  {
    table: 'publish_targets',
    change: 'publishing target(s) off, without repository and login',
    set: `config = '{}'`,
  },
  {
    table: 'deployments',
    change: 'unfinished deployment(s) marked as failed',
    set: `status = 'failed'`,
    where: `status IN ('pending', 'publishing')`,
  },
  {
    table: 'settings',
    change: 'setting(s) with a secret, a login or a destination removed',
    where: 'is_private(key, value)',
  },
  {
    table: 'projects',
    change: 'working directory(ies) outside the Cell cleared',
    set: 'working_directory = NULL',
    where: 'is_outside(working_directory)',
    ifColumn: 'working_directory',
  },
  {
    table: 'documents',
    change: 'document(s) detached from a file outside the Cell',
    set: `storage_path = :root || '/uploads/not-cloned'`,
    where: 'is_outside(storage_path)',
  },
  {
    table: 'documents',
    change: 'document(s) detached from a processed file outside the Cell',
    set: 'processed_path = NULL',
    where: 'is_outside(processed_path)',
    ifColumn: 'processed_path',
  },
  // These quote the host's agent settings, and a rollback would write to the host's files.
  ...HOST_TABLES.map((name) => ({
    table: `environment_${name}`,
    change: `row(s) of environment_${name} removed`,
  })),
  { table: 'snapshots', change: 'row(s) of the original’s snapshots removed' },
];

/**
 * A load of the plugins adds an active row for each of their schedules that has none, as after a
 * clear. Only the database can prevent that in Relay as well as here.
 */
const PAUSE_LATER_SCHEDULES = `
  CREATE TRIGGER IF NOT EXISTS relay_ops_clone_pauses_plugin_schedules AFTER INSERT ON schedules
  WHEN new.id LIKE 'plugin:%' AND new.status = 'active'
  BEGIN UPDATE schedules SET status = 'paused' WHERE id = new.id; END`;

/**
 * Makes a copy of a Cell's database harmless, and erases what it took out.
 * @param root The path under which Relay will see the clone.
 */
export function disarmDatabase(path: string, root: string): Disarmed[] {
  const changes = withDatabase(path, (db) => {
    db.exec('PRAGMA foreign_keys = OFF; PRAGMA secure_delete = ON');
    db.function('is_outside', (named: unknown) => Number(isOutside(named, root)));
    db.function('is_private', (key: SqlValue, value: SqlValue) =>
      Number(CONNECTIONS.test(String(key)) || isSecret('settings', [key], 'value', [value])),
    );
    const runAll = () => withoutTriggers(db, () => STEPS.map((step) => run(db, step, root)));
    const done = db.transaction(runAll)();
    if (hasColumns(db, 'schedules', ['id', 'status'])) db.exec(PAUSE_LATER_SCHEDULES);
    return done;
  });
  const problem = scrubDatabase(path) ? undefined : vacuumDatabase(path);
  if (problem) throw unsafe(`its deleted data cannot be erased (${problem})`);
  return changes.filter(({ rows }) => rows > 0);
}

function run(db: Database, step: Step, root: string): Disarmed {
  const { table, change, set, where = 'true', ifColumn } = step;
  const applies = ifColumn ? hasColumns(db, table, [ifColumn]) : tableNames(db).includes(table);
  if (!applies) return { table, rows: 0, change };
  const action = set ? `UPDATE OR ABORT ${table} SET ${set}` : `DELETE FROM ${table}`;
  try {
    return { table, rows: db.prepare(`${action} WHERE ${where}`).run({ root }).changes, change };
  } catch (error) {
    if (!isSchemaFault(error)) throw error;
    throw unsafe(`its table ${table} is not as Relay makes it (${messageOf(error)})`);
  }
}

/** An application's trigger could refuse a step, or copy a secret into a table of its own. */
function withoutTriggers<T>(db: Database, work: () => T): T {
  const triggers = db
    .prepare<[], { name: string; sql: string }>(
      `SELECT name, sql FROM sqlite_schema WHERE type = 'trigger'`,
    )
    .all();
  for (const { name } of triggers) db.prepare(`DROP TRIGGER ${quoteName(name)}`).run();
  const result = work();
  for (const { sql } of triggers) db.prepare(sql).run();
  return result;
}

function isOutside(path: unknown, root: string): boolean {
  if (typeof path !== 'string' || path === '') return false;
  const rest = path.slice(root.length);
  return !path.startsWith(root) || !/^([/\\]|$)/.test(rest) || rest.split(/[/\\]/).includes('..');
}

function unsafe(cause: string): CodedError {
  return new CodedError('conflict', 'CLONE_UNSAFE', `No clone was made, because ${cause}.`);
}
