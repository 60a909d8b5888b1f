import { randomUUID } from 'node:crypto';
import { Injectable } from '@nestjs/common';
import { within } from '../../engine/archive/entry.js';
import { CodedError } from '../../engine/errors.js';
import { Coverage } from '../../engine/facade/coverage.js';
import { Operations } from '../../engine/facade/operations.js';
import { Snapshots } from '../../engine/facade/snapshots.js';
import { WIPED_DIRS } from './discarded-files.js';

/** The snapshot before a clear or a seed. It must hold all that those remove, excluded files too. */
@Injectable()
export class WipeSnapshot {
  constructor(
    private readonly snapshots: Snapshots,
    private readonly coverage: Coverage,
    private readonly operations: Operations,
  ) {}

  /** The caller holds the snapshot lock and has paused writes. Resolves with the id. */
  async take(label: string): Promise<string> {
    const id = randomUUID();
    const { include, exclude } = this.coverage.rules();
    const spared =
      exclude.length > 0 ? WIPED_DIRS.flatMap((name) => [`!/${name}`, `!/${name}/**`]) : [];
    const rules = { include, exclude: [...exclude, ...spared] };
    const safety = { verifiedFiles: [], paths: WIPED_DIRS };
    const { unsaved } = await this.operations.track('snapshot', id, (progress) =>
      this.snapshots.maker.take(
        { id, label, type: 'manual', purpose: 'backup', rules, safety },
        progress,
      ),
    );
    const atRisk = unsaved.find(within(WIPED_DIRS));
    if (atRisk === undefined) return id;
    throw new CodedError(
      'failed',
      'SNAPSHOT_INCOMPLETE',
      `Nothing was removed: the snapshot could not read ${atRisk}. Fix its name or permissions, or move it away.`,
    );
  }
}
