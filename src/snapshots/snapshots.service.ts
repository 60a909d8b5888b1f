import { randomUUID } from 'node:crypto';
import { Injectable } from '@nestjs/common';
import { snapshotLease } from '../engine/cell-locks.js';
import { ignoring } from '../engine/errors.js';
import { removeSnapshotFolder } from '../engine/format/folders.js';
import { readManifestJson } from '../engine/format/stored-snapshot.js';
import { AppConfig } from '../platform/config/app-config.js';
import { Snapshot, type SnapshotType } from '../platform/database/entities/snapshot.entity.js';
import { WriteGate } from '../platform/database/write-gate.js';
import { OperationsService } from '../platform/operations/operations.service.js';
import { Catalogue } from './catalogue/catalogue.js';
import { type CatalogueEntry, toSnapshotDto } from './catalogue/snapshot-view.js';
import { SnapshotEngine } from './snapshot-engine.js';
import { snapshotInUse } from './snapshot-errors.js';
import { SnapshotRecorder } from './snapshot-recorder.js';
import type {
  SnapshotDetailDto,
  SnapshotDto,
  SnapshotListDto,
  UpdateSnapshotDto,
} from './snapshot.dto.js';

export { isPostdated, isSound, soundBackups } from './soundness.js';

@Injectable()
export class SnapshotsService {
  constructor(
    private readonly config: AppConfig,
    private readonly catalogue: Catalogue,
    private readonly engine: SnapshotEngine,
    private readonly recorder: SnapshotRecorder,
    private readonly gate: WriteGate,
    private readonly operations: OperationsService,
  ) {}

  async list(): Promise<SnapshotListDto> {
    const entries = await this.catalogue.entries();
    const distinctFiles = new Map(
      entries.flatMap(({ inspection }) => [...(inspection?.sizes ?? [])]),
    );
    return {
      snapshots: entries.map(toSnapshotDto),
      totalBytes: [...distinctFiles.values()].reduce((sum, size) => sum + size, 0),
      snapshotCount: entries.filter(({ inspection }) => inspection).length,
    };
  }

  async get(id: string): Promise<SnapshotDetailDto> {
    const entry = await this.catalogue.entry(id);
    const stored =
      entry.inspection?.manifest &&
      (await readManifestJson(entry.folder).catch(ignoring('SNAPSHOT_ARTIFACT_MISSING')));
    return { ...toSnapshotDto(entry), manifest: stored ?? null };
  }

  /** Throws `SNAPSHOT_BUSY` while another snapshot operation runs, in any process. */
  create(label: string, type: SnapshotType): Promise<SnapshotDto> {
    const id = randomUUID();
    return this.engine.exclusively(async () => {
      await this.operations.track('snapshot', id, (progress) =>
        this.recorder.take({ id, label, type }, progress),
      );
      return toSnapshotDto(await this.catalogue.entry(id));
    });
  }

  /** Runs `work` on a completed snapshot's folder, which no process can delete meanwhile. */
  using<T>(id: string, work: (folder: string) => Promise<T>): Promise<T> {
    return this.catalogue.using(id, work);
  }

  update(id: string, { label, pinned }: UpdateSnapshotDto): Promise<SnapshotDto> {
    return this.gate.pass(() =>
      this.catalogue.using(id, async (folder) => {
        await this.catalogue.updateState(folder, {
          ...(label !== undefined && { label }),
          ...(pinned !== undefined && { pinned }),
        });
        if (label !== undefined)
          await this.gate.transaction((manager) => manager.update(Snapshot, id, { label }));
        return toSnapshotDto(await this.catalogue.entry(id));
      }),
    );
  }

  /** @param stillWanted Asked once nothing else can touch the snapshot; true keeps it after all. */
  async delete(id: string, stillWanted?: (entry: CatalogueEntry) => boolean): Promise<void> {
    const row = await this.catalogue.row(id);
    if (row.status === 'in_progress') throw snapshotInUse();
    const lease = snapshotLease(this.config.cell, id);
    await lease.hold('exclusive', snapshotInUse, async () => {
      if (stillWanted?.(await this.catalogue.entry(id))) return;
      await this.gate.pass(() => this.remove(row));
      lease.discard();
    });
  }

  /**
   * The row goes first: after a crash a whole folder is listed again, where a row without its
   * folder would look like a lost backup. On a full disk, though, only the folder can make room.
   */
  private async remove(row: Snapshot): Promise<void> {
    const deleteRow = () =>
      this.gate
        .transaction((manager) => manager.delete(Snapshot, row.id))
        .catch(ignoring('SQLITE_FULL'));
    const deleted = await deleteRow();
    await removeSnapshotFolder(this.catalogue.folderOf(row));
    if (deleted || (await deleteRow())) return;
    this.catalogue.vacated.add(row.id);
  }
}
