import { isDeepStrictEqual } from 'node:util';

export interface RowPlan<Row> {
  create: Row[];
  update: Row[];
  remove: string[];
}

/** The changes that turn `stored` into `wanted`. Columns that `wanted` lacks do not count. */
export function planRows<Row extends { id: string }>(
  wanted: Row[],
  stored: { id: string }[],
): RowPlan<Row> {
  const storedById = new Map(stored.map((row) => [row.id, { ...row }]));
  const wantedIds = new Set(wanted.map(({ id }) => id));
  return {
    create: wanted.filter(({ id }) => !storedById.has(id)),
    update: wanted.filter((row) => {
      const current = storedById.get(row.id);
      return current && !isDeepStrictEqual(current, { ...current, ...row });
    }),
    remove: [...storedById.keys()].filter((id) => !wantedIds.has(id)),
  };
}
