import { dirname, join } from 'node:path';
import { AUTH_DATABASE_FILE, DATABASE_FILE } from '../../base/cell-layout.js';
import { Progress, type ProgressHandle } from '../../base/progress.js';
import { deriveSnapshot } from '../../snapshots/capture/derive.js';
import {
  isCurrentFormat,
  isOwnFormat,
  manifestInvalid,
  type Provenance,
} from '../../snapshots/format/manifest.js';
import { openSnapshot } from '../../snapshots/format/stored-snapshot.js';
import { type ChainFiles, findChangedPages, planReplay, withReplay } from './replay.js';

interface MomentRequest extends ChainFiles {
  /** In epoch milliseconds. Without it, the last moment. */
  at?: number;
  /** An empty or new folder, which becomes the snapshot. The replay needs room beside it. */
  folder: string;
  id: string;
  label?: string;
  /** By default, the snapshot has the base's provenance. */
  provenance?: Provenance;
  /** By default it is manual, and dated now. */
  listedAs?: { type: 'auto'; time: Date };
  /** It is read once and removed, so it need not be compact. Its base is checked as it is read. */
  isThrowaway?: boolean;
}

/** Turns the last moment at or before a time into an ordinary snapshot. It needs no Cell. */
export async function snapshotOfMoment(
  { at, folder, id, label, provenance, listedAs, isThrowaway, ...chain }: MomentRequest,
  progress: ProgressHandle,
): Promise<{ momentAt: string }> {
  const plan = planReplay(chain, at);
  const momentAt = new Date(plan.moment.at).toISOString();
  const { manifest } = await openSnapshot(chain.baseFolder);
  if (!isOwnFormat(manifest)) throw manifestInvalid('is not that of a timeline’s base');
  if (isThrowaway && isCurrentFormat(manifest))
    plan.changedPages = findChangedPages(plan, manifest.dbSizeBytes);
  const origin = provenance ?? manifest.provenance;
  const auth = plan.entries.get(AUTH_DATABASE_FILE);
  const entries = [...plan.entries].filter(([path]) => path !== AUTH_DATABASE_FILE);

  await withReplay(plan, dirname(folder), new Progress(progress), (root) =>
    deriveSnapshot(
      {
        id,
        label: label?.trim() ? label : `Timeline at ${momentAt}`,
        type: 'manual',
        cellId: manifest.cellId,
        time: new Date(),
        ...listedAs,
        provenance: origin && { ...origin, purpose: 'moment', momentAt },
        base: chain.baseFolder,
        folder,
        database: join(root, DATABASE_FILE),
        changedPages: plan.changedPages,
        auth: auth && join(root, AUTH_DATABASE_FILE),
        contentRoot: root,
        unsaved: plan.unsaved,
        changed: entries.flatMap(([path, entry]) => (entry ? { ...entry, path } : [])),
        removed: entries.flatMap(([path, entry]) => (entry ? [] : path)),
      },
      progress,
    ),
  );
  return { momentAt };
}
