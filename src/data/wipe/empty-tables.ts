import type { Database } from 'better-sqlite3';
import { quoteName, tableNames } from '../../engine/sqlite/schema.js';

export type Counts = Record<string, number>;

const KEPT_TABLES = /^(settings|snapshots|__drizzle_migrations|relay_ops_.*)$/;

/** A table's name in a response: `agent_logs` is `agentLogs`. */
export function countKey(table: string): string {
  return table.replace(/_([a-z])/g, (_match, letter: string) => letter.toUpperCase());
}

/** Goes by the database, not by the entities, since Relay has many tables that have none here. */
export function emptyTables(db: Database): Counts {
  return Object.fromEntries(
    tableNames(db)
      .filter((table) => !KEPT_TABLES.test(table))
      .map((table) => [
        countKey(table),
        db.prepare(`DELETE FROM ${quoteName(table)}`).run().changes,
      ]),
  );
}
