import type { Database } from 'better-sqlite3';
import { type DataSourceOptions, DefaultNamingStrategy } from 'typeorm';
import { MIGRATIONS } from '../../../migrations/index.js';
import { MIGRATIONS_TABLE } from '../../engine/sqlite/schema.js';
import { ENTITIES } from './entities/index.js';

class SnakeCaseColumns extends DefaultNamingStrategy {
  override columnName(property: string): string {
    return property.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`);
  }
}

function connection(database: string, pragmas: string[]) {
  return {
    type: 'better-sqlite3',
    database,
    entities: ENTITIES,
    namingStrategy: new SnakeCaseColumns(),
    prepareDatabase(db: Database) {
      for (const pragma of pragmas) db.pragma(pragma);
    },
  } as const;
}

export const MIGRATION_NAMES = MIGRATIONS.map(({ name }) => name);

/** The connection behind the write gate. FULL makes each commit durable; WAL's default does not. */
export function writerOptions(database: string): DataSourceOptions {
  return {
    ...connection(database, [
      'journal_mode = WAL',
      'synchronous = FULL',
      `journal_size_limit = ${16 * 1024 * 1024}`,
    ]),
    migrations: MIGRATIONS,
    migrationsTableName: MIGRATIONS_TABLE,
    // Under the default logger TypeORM prints a failed migration, which is thrown anyway.
    logger: 'debug',
  };
}

/** The connection behind every injected repository. It sees only committed rows and cannot write. */
export function readerOptions(database: string): DataSourceOptions {
  return connection(database, ['query_only = ON']);
}
