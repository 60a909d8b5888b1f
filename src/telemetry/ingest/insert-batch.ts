import type { Type } from '@nestjs/common';
import type { EntityManager, ObjectLiteral } from 'typeorm';
import { findUnknownReference, unknownReference } from '../../platform/database/references.js';

/** For each field of a row that holds an id, the entity that it refers to. */
export type References<Row> = Partial<Record<keyof Row & string, Type<{ id: string }>>>;

/** Inserts `rows` in their order, unless one of them refers to something that does not exist. */
export async function insertBatch<Row extends ObjectLiteral>(
  manager: EntityManager,
  entity: Type<Row>,
  rows: Row[],
  references: References<Row>,
): Promise<void> {
  for (const [field, target] of Object.entries(references) as [string, Type<{ id: string }>][]) {
    const ids = rows.map((row) => row[field] as string | null);
    const row = await findUnknownReference(manager, target, ids);
    if (row >= 0) throw unknownReference(target, ids[row], { row, field });
  }
  // Without `updateEntity(false)` TypeORM reads the rows back, in a query too deep for SQLite.
  await manager
    .createQueryBuilder()
    .insert()
    .into(entity)
    .values(rows)
    .updateEntity(false)
    .execute();
}
