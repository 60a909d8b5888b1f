import { randomUUID } from 'node:crypto';
import { join } from 'node:path';
import { Injectable, Logger } from '@nestjs/common';
import { describeError } from '../engine/errors.js';
import { makeDirectory } from '../engine/io/durable.js';
import type { Progress } from '../engine/progress.js';
import type { SnapshotRequest } from '../engine/capture/create.js';
import {
  listSnapshotFolders,
  removeSnapshotFolder,
  snapshotFolderName,
} from '../engine/format/folders.js';
import { sizesOf } from '../engine/catalogue/identify.js';
import { AppConfig } from '../platform/config/app-config.js';
import { Snapshot } from '../platform/database/entities/snapshot.entity.js';
import { WriteGate } from '../platform/database/write-gate.js';
import { Reconciler } from './catalogue/reconciler.js';
import { SnapshotEngine } from './snapshot-engine.js';

export type SnapshotOrder = Pick<SnapshotRequest, 'label' | 'type' | 'safety'> & { id?: string };

/** Takes one snapshot, and keeps its row in step. */
@Injectable()
export class SnapshotRecorder {
  private readonly logger = new Logger(SnapshotRecorder.name);

  constructor(
    private readonly config: AppConfig,
    private readonly engine: SnapshotEngine,
    private readonly gate: WriteGate,
    private readonly reconciler: Reconciler,
  ) {}

  /** The caller holds the snapshot lock. */
  async take({ id = randomUUID(), label, type, safety }: SnapshotOrder, progress: Progress) {
    const { cell, cellId } = this.config;
    // Closes the row of a run that a command, or a full disk, left in progress.
    await this.reconciler.reconcile();

    await makeDirectory(cell.snapshots);
    const time = new Date();
    const names = await listSnapshotFolders(cell.snapshots);
    const bases = names
      .slice(-2)
      .reverse()
      .map((name) => join(cell.snapshots, name));
    const folder = join(cell.snapshots, snapshotFolderName(time, id));
    const record = (changes: Partial<Snapshot>) =>
      this.gate.transaction((manager) => manager.update(Snapshot, id, changes));
    await this.gate.transaction((manager) =>
      manager.insert(Snapshot, {
        id,
        label,
        type,
        status: 'in_progress',
        filePath: folder,
        createdAt: time,
      }),
    );
    try {
      const { manifest, unsaved } = await this.engine.run(
        'createSnapshot',
        { cell, cellId, id, time, label, type, safety, bases },
        progress.handle,
      );
      await record({ status: 'completed', ...sizesOf(manifest) });
      return { id, folder, unsaved };
    } catch (error) {
      await removeSnapshotFolder(folder)
        .then(() => record({ status: 'failed', error: describeError(error) }))
        .catch((further: unknown) =>
          this.logger.warn(
            `The failure of snapshot ${id} was not recorded: ${describeError(further)}`,
          ),
        );
      throw error;
    }
  }
}
