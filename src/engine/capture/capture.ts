import { join } from 'node:path';
import { BroadcastChannel } from 'node:worker_threads';
import { type CellLayout, INCLUDED_DIRS } from '../cell-layout.js';
import { captureLock } from '../cell-locks.js';
import { allFinished, forEachLimited } from '../concurrency.js';
import { HashedFile } from '../io/hashed-file.js';
import type { Progress } from '../progress.js';
import type { Base } from './bases.js';
import { INDEX_FILE, IndexWriter } from '../format/file-index.js';
import { inLane, LANE_CAPACITY, startLanes } from '../workers/lanes.js';
import type { Finding } from './live-file.js';
import type { Artifact, Part } from '../format/manifest.js';
import { type PlannedPart, planParts } from './part-plan.js';
import { PartSet } from './part-set.js';
import { reuseParts } from './reuse-parts.js';
import { saveAuthDatabase, type SavedDatabase } from './save-database.js';
import { scanCell } from './scan.js';
import { assertFits, type Room, roomBesideDatabase } from './space-check.js';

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
  const { cell, folder, bases, progress } = request;
  const release = await captureLock(cell).acquire();
  const pinning = new BroadcastChannel(folder);
  try {
    progress.begin('scanning');
    const room = await roomBesideDatabase(cell, folder);
    const pinned = new Promise((resolve) => (pinning.onmessage = resolve));
    const base = bases[0] && {
      folder: bases[0].folder,
      database: bases[0].manifest.artifacts.database,
      suspect: bases[0].suspect,
    };
    const saving = inLane('saveDatabase', cell.database, folder, base, progress.handle);
    startLanes();
    await Promise.race([pinned, saving]);
    const [saved, files] = await allFinished([saving, captureFiles(request, room)]);
    return { saved, ...files, auth: await saveAuthDatabase(cell.authDatabase, folder) };
  } finally {
    pinning.close();
    release();
  }
}

async function captureFiles(request: CaptureRequest, room: Room) {
  const { cell, folder, bases, onlyTrusted } = request;
  const { entries: pending, findings } = scanCell(cell.root, INCLUDED_DIRS);
  const { result: parts, ...index } = await HashedFile.create(
    join(folder, INDEX_FILE),
    async (file) => {
      const writer = new IndexWriter(file);
      const set = new PartSet(folder, writer);
      for (const base of bases)
        await reuseParts(base, { root: cell.root, pending, parts: set, onlyTrusted });
      assertFits(room, cell.root, [...pending.values()]);
      const planned = planParts(pending.values());
      // From here on each entry is let go of as soon as it is packed.
      pending.clear();
      await packParts(request, planned, set, findings);
      writer.end();
      return set;
    },
  );
  return {
    index: { file: INDEX_FILE, ...index },
    parts: parts.list(),
    addedPartBytes: parts.addedBytes,
    findings,
  };
}

function packParts(
  { cell, progress }: CaptureRequest,
  planned: PlannedPart[],
  set: PartSet,
  findings: Finding[],
): Promise<void> {
  progress.begin(
    'packing',
    planned.reduce((sum, part) => sum + part.contentBytes, 0),
  );
  // Largest first, so that no lane is left alone with a large part at the end.
  planned.sort((a, b) => b.contentBytes - a.contentBytes);
  return forEachLimited(planned, LANE_CAPACITY, (part) =>
    set.add(part, async (path) => {
      const packed = await inLane(
        'packPart',
        cell.root,
        part.entries.splice(0),
        path,
        progress.handle,
      );
      findings.push(...packed.findings);
      return { ...packed, shared: false };
    }),
  );
}
