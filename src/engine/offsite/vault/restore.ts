import { constants } from 'node:fs';
import { access } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { cellLayout, SCRATCH_PREFIX } from '../../cell-layout.js';
import { pathExists } from '../../io/path-exists.js';
import type * as RestoreTasks from '../../restore-tasks.js';
import { assertVacant } from '../../restore/fill-target.js';
import type { Identity } from './age.js';
import { choosePoint } from './choose-point.js';
import { withScratch } from './scratch.js';
import type { Session } from './session.js';
import { sha256Hex } from './vault-key.js';

export interface RestoreOrder {
  identity: Identity;
  /** Absolute; missing or empty. */
  target: string;
  point?: string;
  paths?: string[];
}

export interface Restored {
  /** The id of the point. */
  id: string;
  createdAt: Date;
  target: string;
  wholeCell: boolean;
  files: number;
  bytes: number;
  downloadedBytes: number;
  warnings: string[];
}

/** The point becomes an ordinary snapshot beside the target, which is touched only once all of it is checked. */
export async function restoreFromVault(session: Session, order: RestoreOrder): Promise<Restored> {
  const { identity, target, paths } = order;
  await assertVacant(cellLayout(target));
  const { opened, warnings } = await choosePoint(session, identity, order);
  const run = session.workers.tasks<typeof RestoreTasks>('engine/restore-tasks.js');
  return withScratch(await scratchFor(target), async (folder) => {
    await opened.fetchInto(folder, { paths });
    const keyfile = paths ? undefined : await opened.keyfile(folder);
    const extracted = await run(
      'extractSnapshot',
      { folder, target, paths, keyfile },
      session.progress.handle,
    );
    const { id, createdAt } = opened.point;
    const { downloadedBytes } = session.traffic;
    return { id, createdAt: new Date(createdAt), target, ...extracted, downloadedBytes, warnings };
  });
}

/** Always the same for one target, so that a second run clears up after a killed one. */
async function scratchFor(target: string): Promise<string> {
  let parent = dirname(target);
  while (!pathExists(parent)) parent = dirname(parent);
  const isWritable = await access(parent, constants.W_OK).then(
    () => true,
    () => false,
  );
  return join(
    isWritable ? parent : tmpdir(),
    `${SCRATCH_PREFIX}vault-${sha256Hex(target).slice(0, 12)}`,
  );
}
