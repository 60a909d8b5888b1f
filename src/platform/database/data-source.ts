import type { Database } from 'better-sqlite3';
import { type DataSourceOptions, DefaultNamingStrategy } from 'typeorm';
import { MIGRATIONS } from '../../../migrations/index.js';
import { MIGRATIONS_TABLE } from '../../engine/sqlite/schema.js';
import { ENTITIES } from './entities/index.js';
import { WRITER_PRAGMAS } from './writing.js';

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

/** The connection that runs migrations. */
export function writerOptions(database: string): DataSourceOptions {
  return {
    ...connection(database, WRITER_PRAGMAS),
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
