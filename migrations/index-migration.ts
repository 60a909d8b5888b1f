import type { MigrationInterface, QueryRunner } from 'typeorm';

/** A migration that only adds indexes. Their names start with `relay_ops_`, so none is Relay's. */
export abstract class IndexMigration implements MigrationInterface {
  /** What each index is on, by its name. */
  protected abstract readonly indexes: Record<`relay_ops_${string}`, string>;

  async up(runner: QueryRunner): Promise<void> {
    for (const [name, columns] of Object.entries(this.indexes)) {
      await runner.query(`CREATE INDEX IF NOT EXISTS ${name} ON ${columns}`);
    }
  }

  async down(runner: QueryRunner): Promise<void> {
    for (const name of Object.keys(this.indexes))
      await runner.query(`DROP INDEX IF EXISTS ${name}`);
  }
}
