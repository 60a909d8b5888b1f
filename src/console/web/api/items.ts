import type { CoverageDto } from '../../../snapshots/coverage/coverage.dto.js';
import type {
  RestoredItemsDto,
  RestoreItemsDto,
} from '../../../snapshots/restore/restore-items.dto.js';
import type { RestoreListDto } from '../../../snapshots/restore/restore-outcomes.dto.js';
import type { TableDiffDto } from '../../../snapshots/tools/diff.dto.js';
import type { FoundFileDto } from '../../../snapshots/tools/history.dto.js';
import { download, preview, read, send, withQuery } from './client.js';
import { snapshotPath } from './routes.js';
import type { Json } from './types.js';

export type Coverage = Json<CoverageDto>;
export type FoundFile = Json<FoundFileDto>;
export type Items = Omit<RestoreItemsDto, 'dryRun'>;
export type RestoredItems = Json<RestoredItemsDto>;
export type RestoreList = Json<RestoreListDto>;
export type TableDiff = Json<TableDiffDto>;

export interface Found {
  files: FoundFile[];
  total: number;
  /** How many snapshots could not be read. */
  unsearched: number;
}

type Page = { offset: number; limit: number };

/** Finding single things, bringing them back, and choosing what is saved. */
export const itemsApi = {
  history: (query: Page & { path?: string; search?: string; deleted?: 'documents' }) =>
    read<Found>(withQuery('snapshots/history', query), async (response) => ({
      files: (await response.json()) as FoundFile[],
      total: Number(response.headers.get('X-Total-Count')),
      unsearched: response.headers.get('X-Unsearched-Snapshots')?.split(',').length ?? 0,
    })),
  rows: (id: string, table: string, query: Page & { against: string }) =>
    read<TableDiff>(
      withQuery(`${snapshotPath(id)}/tables/${encodeURIComponent(table)}/diff`, query),
    ),
  downloadDatabase: (id: string) => download(`${snapshotPath(id)}/database`),
  preview: (id: string, items: Items) =>
    preview<RestoredItems>(`${snapshotPath(id)}/restore-items`, { ...items, dryRun: true }),
  restore: (id: string, items: Items) =>
    send<RestoredItems>('POST', `${snapshotPath(id)}/restore-items`, items),
  restores: () => read<RestoreList>('snapshots/restores'),
  coverage: () => read<Coverage>('snapshots/coverage'),
  previewCoverage: (rules: object) => preview<Coverage>('snapshots/coverage/preview', rules),
};
