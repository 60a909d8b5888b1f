import { type EntityManager, type EntityTarget, In } from 'typeorm';
import { CodedError } from '../../engine/errors.js';

type Referable = EntityTarget<{ id: string }> & { name: string };

/** The index of the first of `ids` that names no row, or -1. An absent id refers to nothing. */
export async function findUnknownReference(
  manager: EntityManager,
  entity: Referable,
  ids: (string | null | undefined)[],
): Promise<number> {
  const wanted = [...new Set(ids)].filter((id) => typeof id === 'string');
  if (wanted.length === 0) return -1;
  const rows = await manager.find(entity, { select: { id: true }, where: { id: In(wanted) } });
  const known = new Set(rows.map(({ id }) => id));
  return ids.findIndex((id) => typeof id === 'string' && !known.has(id));
}

/** The 404 for a request that refers to a row that does not exist. */
export function unknownReference(
  { name }: Referable,
  id: unknown,
  fields?: Record<string, unknown>,
): CodedError {
  const message = `${name} not found: ${String(id)}`;
  return new CodedError('not_found', `${name.toUpperCase()}_NOT_FOUND`, message, { fields });
}

export async function requireReferences(
  manager: EntityManager,
  entity: Referable,
  ids: (string | null | undefined)[],
): Promise<void> {
  const index = await findUnknownReference(manager, entity, ids);
  if (index >= 0) throw unknownReference(entity, ids[index]);
}
