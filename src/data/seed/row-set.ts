import { randomUUID } from 'node:crypto';
import type { EntityManager, ObjectLiteral } from 'typeorm';
import { Customer } from '../../platform/database/entities/customer.entity.js';
import { countKey, type Counts } from '../wipe/empty-tables.js';

type Entity<Row> = new () => Row;

/** Keeps a statement well below SQLite's limit on parameters. */
const ROWS_PER_INSERT = 200;

/** Rows that are planned in memory and inserted together. */
export class RowSet {
  private readonly rows = new Map<Entity<ObjectLiteral>, ObjectLiteral[]>();

  /** @param now The time of creation and of change for each row that states none. */
  constructor(readonly now: Date) {}

  /** Returns the row's id, which is made up where the row has none. */
  add<Row extends { id: string }>(entity: Entity<Row>, row: Partial<Row>): string {
    const id = row.id ?? randomUUID();
    if (!this.rows.has(entity)) this.rows.set(entity, []);
    this.rows.get(entity)?.push({ createdAt: this.now, updatedAt: this.now, ...row, id });
    return id;
  }

  async insert(manager: EntityManager): Promise<Counts> {
    const counts: Counts = {};
    for (const [entity, rows] of this.rows) {
      for (let start = 0; start < rows.length; start += ROWS_PER_INSERT) {
        await manager
          .createQueryBuilder()
          .insert()
          .into(entity)
          .values(rows.slice(start, start + ROWS_PER_INSERT))
          // A customer whose slug is there already stays as it is.
          .orIgnore(entity === Customer)
          .updateEntity(false)
          .execute();
      }
      counts[countKey(manager.getRepository(entity).metadata.tableName)] = rows.length;
    }
    return counts;
  }
}
