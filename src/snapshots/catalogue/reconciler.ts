import { basename, join } from 'node:path';
import { Injectable, Logger, type OnModuleInit } from '@nestjs/common';
import { snapshotLease } from '../../engine/cell-locks.js';
import { describeError, hasCode } from '../../engine/errors.js';
import { sweepScratch } from '../../engine/io/durable.js';
import { pathExists } from '../../engine/io/path-exists.js';
import { idInFolderName, listSnapshotFolders } from '../../engine/format/folders.js';
import { AppConfig } from '../../platform/config/app-config.js';
import { Snapshot } from '../../platform/database/entities/snapshot.entity.js';
import { WriteGate } from '../../platform/database/write-gate.js';
import { SnapshotEngine } from '../snapshot-engine.js';
import { Catalogue } from './catalogue.js';

/** Relay does not take our lock, so only age shows that it has abandoned a snapshot. */
const RELAY_ABANDONED_MS = 24 * 3600_000;

/** Makes the `snapshots` table say what the folders hold. */
@Injectable()
export class Reconciler implements OnModuleInit {
  private readonly logger = new Logger(Reconciler.name);

  constructor(
    private readonly config: AppConfig,
    private readonly catalogue: Catalogue,
    private readonly engine: SnapshotEngine,
    private readonly gate: WriteGate,
  ) {}

  /** A full disk must not keep the server from starting, since deleting snapshots is the way out. */
  async onModuleInit(): Promise<void> {
    await this.engine
      .exclusively(async () => {
        await this.reconcile();
        if (this.config.role === 'server') await this.sweepFolders();
      })
      .catch((error: unknown) => {
        if (hasCode(error, 'SQLITE_CORRUPT', 'RESTORE_UNFINISHED')) throw error;
        this.logger.warn(`The list of snapshots was not checked: ${describeError(error)}`);
      });
  }

  /** The caller holds the snapshot lock, so none of our snapshots is truly in progress. */
  async reconcile(): Promise<void> {
    const { snapshots } = this.config.cell;
    await this.dropVacatedRows();
    const rows = await this.catalogue.rows();
    // A Cell that came out of a recovery bundle has the rows of its old machine, and no folder.
    if (rows.length > 0 && !pathExists(snapshots)) {
      await this.gate.transaction((manager) => manager.clear(Snapshot));
      return;
    }

    const completed = new Set(
      rows
        .filter(({ status }) => status === 'completed')
        .map((row) => this.catalogue.folderOf(row)),
    );
    const adopted = new Set<string>();
    for (const name of await listSnapshotFolders(snapshots)) {
      const folder = join(snapshots, name);
      if (completed.has(folder)) continue;
      const known = rows.find((row) => this.catalogue.folderOf(row) === folder);
      if (await this.adopt(folder, known)) adopted.add(folder);
    }
    for (const row of rows) {
      if (this.isAbandoned(row) && !adopted.has(this.catalogue.folderOf(row))) {
        await this.gate.transaction((manager) =>
          manager.update(Snapshot, row.id, {
            status: 'failed',
            error: 'The process ended before the snapshot was complete.',
          }),
        );
      }
    }
  }

  private async dropVacatedRows(): Promise<void> {
    const { vacated } = this.catalogue;
    for (const id of vacated) {
      await this.gate.transaction((manager) => manager.delete(Snapshot, id));
      vacated.delete(id);
    }
  }

  /** Removes the half-written `state.json` that a crash may have left in a snapshot's folder. */
  private async sweepFolders(): Promise<void> {
    const { snapshots } = this.config.cell;
    for (const name of await listSnapshotFolders(snapshots)) {
      await sweepScratch(join(snapshots, name)).catch((error: unknown) =>
        this.logger.warn(`${name} was not swept: ${describeError(error)}`),
      );
    }
  }

  private async adopt(folder: string, known?: Snapshot): Promise<boolean> {
    const { cell } = this.config;
    // One unreadable folder must not stand in the way of every backup.
    const facts = await this.engine
      .run('identifySnapshot', cell, folder)
      .catch((error: unknown) => {
        this.logger.warn(`${basename(folder)} was not listed: ${describeError(error)}`);
      });
    if (!facts) return false;
    const id = known?.id ?? facts.id;
    // A copy of a folder that is listed under its own name stays unlisted.
    if (
      !known &&
      (await this.catalogue.has(id)) &&
      pathExists(this.catalogue.folderOf(await this.catalogue.row(id)))
    )
      return false;

    // A deletion, which removes the row first, holds the lease until the folder is gone too.
    const release = await snapshotLease(cell, id).acquire('shared');
    try {
      if (!pathExists(folder)) return false;
      const row = { ...facts, id, status: 'completed', error: null, filePath: folder } as const;
      await this.gate.transaction((manager) => manager.upsert(Snapshot, row, ['id']));
      return true;
    } finally {
      release();
    }
  }

  private isAbandoned(row: Snapshot): boolean {
    const ours = idInFolderName(basename(this.catalogue.folderOf(row))) === row.id;
    return (
      row.status === 'in_progress' &&
      (ours || Date.now() - row.createdAt.getTime() > RELAY_ABANDONED_MS)
    );
  }
}
