import { join } from 'node:path';
import { type CellLayout, INCLUDED_DIRS } from '../cell-layout.js';
import { captureLock } from '../cell-locks.js';
import { allFinished, forEachLimited } from '../concurrency.js';
import { HashedFile } from '../io/hashed-file.js';
import type { Progress } from '../progress.js';
import { databaseBytes, pinDatabase } from '../sqlite/database-file.js';
import type { Base } from './bases.js';
import { INDEX_FILE, IndexWriter } from './file-index.js';
import { inLane, LANE_CAPACITY } from './lanes.js';
import type { Finding } from './live-file.js';
import type { Artifact, Part } from './manifest.js';
import { planParts } from './part-plan.js';
import { PartSet } from './part-set.js';
import { reuseParts } from './reuse-parts.js';
import { saveAuthDatabase, saveDatabase, type SavedDatabase } from './save-database.js';
import { scanCell } from './scan.js';
import { assertFits } from './space-check.js';

export interface CaptureRequest {
  cell: CellLayout;
  /** Where the artifacts go. It has an empty `files` directory. */
  folder: string;
  bases: Base[];
  onlyTrusted?: ReadonlySet<string>;
  progress: Progress;
}

export interface Capture {
  saved: SavedDatabase;
  auth: Artifact | null;
  index: Artifact;
  parts: Part[];
  addedPartBytes: number;
  findings: Finding[];
}

/**
 * Writes every artifact but the manifest. The database is fixed before the files are scanned, and
 * deletions wait for the capture lock, so each row in the snapshot has its file.
 */
export async function captureCell(request: CaptureRequest): Promise<Capture> {
  const { cell, folder } = request;
  const release = await captureLock(cell).acquire();
  try {
    const { result, ...index } = await HashedFile.create(join(folder, INDEX_FILE), async (file) => {
      const writer = new IndexWriter(file);
      const content = await captureContent(request, new PartSet(folder, writer));
      writer.end();
      return content;
    });
    return {
      ...result,
      index: { file: INDEX_FILE, ...index },
      auth: await saveAuthDatabase(cell.authDatabase, folder),
    };
  } finally {
    release();
  }
}

async function captureContent(
  { cell, folder, bases, onlyTrusted, progress }: CaptureRequest,
  parts: PartSet,
) {
  const { root } = cell;
  const pinned = pinDatabase(cell.database);
  try {
    progress.begin('scanning');
    const { entries: pending, findings } = scanCell(root, INCLUDED_DIRS);
    for (const base of bases) await reuseParts(base, { root, pending, parts, onlyTrusted });

    const dbBytes = databaseBytes(pinned);
    await assertFits(folder, root, [...pending.values()], dbBytes);
    // Largest first, so that no lane is left alone with a large part at the end.
    const planned = planParts(pending.values()).sort((a, b) => b.contentBytes - a.contentBytes);
    progress.begin(
      'packing',
      planned.reduce((sum, part) => sum + part.contentBytes, dbBytes),
    );

    const packing = forEachLimited(planned, LANE_CAPACITY, (part) =>
      parts.add(part, async (path) => {
        const packed = await inLane(
          'packPart',
          root,
          part.entries.splice(0),
          path,
          progress.handle,
        );
        findings.push(...packed.findings);
        return { ...packed, shared: false };
      }),
    );
    pending.clear();
    const [saved] = await allFinished([saveDatabase(pinned, folder, bases[0], progress), packing]);
    return { saved, parts: parts.list(), addedPartBytes: parts.addedBytes, findings };
  } finally {
    pinned.close();
  }
}
