import type { EntityManager } from 'typeorm';
import { quoteName } from '../../engine/sqlite/schema.js';

interface Reference {
  child: string;
  column: string;
  required: number;
}

const REFERENCES_TO = `
  SELECT t.name AS child, k."from" AS column, c."notnull" AS required
  FROM sqlite_schema t, pragma_foreign_key_list(t.name) k, pragma_table_info(t.name) c
  WHERE t.type = 'table' AND k."table" = ? AND c.name = k."from"`;

/**
 * Deletes a row that others may refer to, also from tables of Relay's that have no entity here.
 * Optional references are cleared; rows that cannot exist without it go with it.
 */
export function deleteReferenced(manager: EntityManager, table: string, id: string): Promise<void> {
  return deleteWhere(manager, table, 'id = ?', id);
}

async function deleteWhere(
  manager: EntityManager,
  table: string,
  condition: string,
  id: string,
): Promise<void> {
  const rows = `FROM ${quoteName(table)} WHERE ${condition}`;
  for (const { child, column, required } of await manager.query<Reference[]>(REFERENCES_TO, [
    table,
  ])) {
    const refers = `${quoteName(column)} IN (SELECT id ${rows})`;
    if (required) await deleteWhere(manager, child, refers, id);
    else
      await manager.query(
        `UPDATE ${quoteName(child)} SET ${quoteName(column)} = NULL WHERE ${refers}`,
        [id],
      );
  }
  await manager.query(`DELETE ${rows}`, [id]);
}
