import { join, win32 } from 'node:path';
import { Injectable } from '@nestjs/common';
import { InjectRepository } from '@nestjs/typeorm';
import { Mutex } from 'async-mutex';
import { Repository } from 'typeorm';
import { snapshotLease } from '../../engine/cell-locks.js';
import type { Release } from '../../engine/io/file-lock.js';
import { inspectSnapshot } from '../../engine/catalogue/inspect-folder.js';
import { type SnapshotState, updateState } from '../../engine/format/snapshot-state.js';
import { AppConfig } from '../../platform/config/app-config.js';
import { Snapshot } from '../../platform/database/entities/snapshot.entity.js';
import { snapshotIncomplete, snapshotNotFound } from '../snapshot-errors.js';
import { ManifestCache } from './manifest-cache.js';
import type { CatalogueEntry } from './snapshot-view.js';

/** Finds snapshots. The folders are the truth, and the `snapshots` table is their catalogue. */
@Injectable()
export class Catalogue {
  /** Ids of deleted snapshots whose rows a full disk has kept in the table. They are not listed. */
  readonly vacated = new Set<string>();
  private readonly stateUpdates = new Mutex();
  private readonly manifests = new ManifestCache();

  constructor(
    private readonly config: AppConfig,
    @InjectRepository(Snapshot) private readonly snapshots: Repository<Snapshot>,
  ) {}

  /** By name under the present root: the stored path may be from another place, or another system. */
  folderOf({ filePath }: Snapshot): string {
    const name = win32.basename(filePath);
    return join(this.config.cell.snapshots, /^(\.|$)|\0/.test(name) ? 'unknown' : name);
  }

  /** Newest first. Rows have whole seconds, so the milliseconds in the folder's name break a tie. */
  async rows(): Promise<Snapshot[]> {
    const rows = (await this.snapshots.find()).filter(({ id }) => !this.vacated.has(id));
    return rows.sort(
      (a, b) =>
        b.createdAt.getTime() - a.createdAt.getTime() ||
        this.folderOf(b).localeCompare(this.folderOf(a)),
    );
  }

  has(id: string): Promise<boolean> {
    return this.snapshots.existsBy({ id });
  }

  hasCompleted(): Promise<boolean> {
    return this.snapshots.existsBy({ status: 'completed' });
  }

  async row(id: string): Promise<Snapshot> {
    const row = await this.snapshots.findOneBy({ id });
    if (!row || this.vacated.has(id)) throw snapshotNotFound();
    return row;
  }

  async entries(): Promise<CatalogueEntry[]> {
    const entries = [];
    for (const row of await this.rows()) entries.push(await this.inspect(row));
    this.manifests.keepOnly(new Set(entries.map(({ folder }) => folder)));
    return entries;
  }

  async entry(id: string): Promise<CatalogueEntry> {
    return this.inspect(await this.row(id));
  }

  /** Keeps a completed snapshot from being deleted, by any process, until it is released. */
  async lease(id: string): Promise<{ folder: string; release: Release }> {
    if ((await this.row(id)).status !== 'completed') throw snapshotIncomplete();
    const release = await snapshotLease(this.config.cell, id).acquire('shared');
    try {
      // It may have been deleted while this waited.
      return { folder: this.folderOf(await this.row(id)), release };
    } catch (error) {
      release();
      throw error;
    }
  }

  async using<T>(id: string, work: (folder: string) => Promise<T>): Promise<T> {
    const { folder, release } = await this.lease(id);
    return work(folder).finally(release);
  }

  updateState(folder: string, changes: SnapshotState): Promise<void> {
    return this.stateUpdates.runExclusive(() => updateState(folder, changes));
  }

  private async inspect(row: Snapshot): Promise<CatalogueEntry> {
    const folder = this.folderOf(row);
    if (row.status !== 'completed') return { row, folder };
    const inspection = await inspectSnapshot(folder, (path) => this.manifests.open(path));
    return { row, folder, inspection };
  }
}
