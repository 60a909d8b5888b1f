import { join } from 'node:path';
import type { CellLayout } from '../../engine/cell-layout.js';
import { messageOf } from '../../engine/errors.js';
import { listFolders } from '../../platform/definitions/definition-file.js';
import type { SeededDto } from '../data.dto.js';
import { RowSet } from '../seed/row-set.js';
import { PackSource } from './pack-source.js';
import { planPack } from './plan-pack.js';

/** Plans the rows of each installed pack. One that is broken gets an error entry and no rows. */
export function planPacks(cell: CellLayout, now: Date): { rowSets: RowSet[]; report: SeededDto } {
  const [packs, apps] = [join(cell.root, 'packs'), join(cell.root, 'apps')];
  const folders = listFolders(packs);
  const installed = new Set([...folders, ...listFolders(apps)]);
  const rowSets: RowSet[] = [];
  const recordCounts: number[] = [];
  const errors: SeededDto['packReseedErrors'] = [];

  const requireSource = (id: string) => {
    if (!folders.includes(id)) throw new Error(`no source in packs/${id}`);
  };
  for (const packId of installed) {
    try {
      requireSource(packId);
      const source = new PackSource(join(packs, packId));
      const { id, bundle } = source.identity();
      if (id !== packId) throw new Error(`pack.yaml: id: the folder must be named "${id}"`);
      // A bundle's children are seeded in their own turn.
      bundle.forEach(requireSource);
      if (bundle.length > 0 && !source.manifest()) continue;

      const rows = new RowSet(now);
      recordCounts.push(...planPack(rows, packId, source, join(apps, packId)));
      rowSets.push(rows);
    } catch (error) {
      errors.push({ packId, error: messageOf(error) });
    }
  }
  const report = {
    packsReseeded: installed.size,
    packTablesSeeded: recordCounts.filter((count) => count > 0).length,
    packRowsSeeded: recordCounts.reduce((sum, count) => sum + count, 0),
    packReseedErrors: errors,
  };
  return { rowSets, report };
}
