import { randomUUID } from 'node:crypto';
import { statSync } from 'node:fs';
import { extname, join } from 'node:path';
import type { CellLayout } from '../../../engine/cell-layout.js';
import { packagePath } from '../../../engine/package-info.js';
import { Document } from '../../../platform/database/entities/document.entity.js';
import type { RowSet } from '../row-set.js';
import type { Business } from './business.js';
import { daysBefore } from './sample-time.js';

/** A file to copy to `path`, which is given from the Cell's root. */
export interface SampleFile {
  template: string;
  path: string;
}

/** The rows are left as `uploaded`, so that their text is extracted like that of any upload. */
export function addDocuments(rows: RowSet, { projects }: Business, cell: CellLayout): SampleFile[] {
  const documents = [
    ['wholesale-orders.csv', 'text/csv', projects.wholesale],
    ['price-list.pdf', 'application/pdf', projects.wholesale],
    ['cupping-notes.md', 'text/markdown', projects.hotel],
    ['roast-profile.json', 'application/json', projects.hotel],
    ['importer-offer.txt', 'text/plain', projects.sourcing],
    ['label-colours.png', 'image/png', projects.retail],
  ] as const;

  return documents.map(([originalName, mimeType, projectId], daysAgo) => {
    const template = packagePath('templates/seed', originalName);
    const id = randomUUID();
    const filename = id + extname(originalName);
    rows.add(Document, {
      id,
      projectId,
      filename,
      originalName,
      mimeType,
      size: statSync(template).size,
      storagePath: join(cell.uploads, filename),
      createdAt: daysBefore(rows.now, daysAgo),
    });
    return { template, path: join('uploads', filename) };
  });
}
