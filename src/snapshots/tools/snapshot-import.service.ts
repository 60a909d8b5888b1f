import { join } from 'node:path';
import type { Readable } from 'node:stream';
import { Injectable } from '@nestjs/common';
import { Mutex } from 'async-mutex';
import { CodedError } from '../../engine/errors.js';
import { makeDirectory, publish, removeTree, scratchPath } from '../../engine/io/durable.js';
import { pathExists } from '../../engine/io/path-exists.js';
import type { Progress } from '../../engine/progress.js';
import { removeSnapshotFolder, snapshotFolderName } from '../../engine/format/folders.js';
import type { CatalogueFacts } from '../../engine/catalogue/identify.js';
import { receiveArchive } from '../../engine/format/import-archive.js';
import { manifestInvalid } from '../../engine/format/manifest.js';
import { AppConfig } from '../../platform/config/app-config.js';
import { Snapshot } from '../../platform/database/entities/snapshot.entity.js';
import { WriteGate } from '../../platform/database/write-gate.js';
import { OperationsService } from '../../platform/operations/operations.service.js';
import { Catalogue } from '../catalogue/catalogue.js';
import { toSnapshotDto } from '../catalogue/snapshot-view.js';
import { SnapshotEngine } from '../snapshot-engine.js';
import type { SnapshotDto } from '../snapshot.dto.js';

export const SNAPSHOT_EXISTS = 'This snapshot is already in the Cell';

/** Takes no snapshot lock, so that a slow upload never holds up a backup. */
@Injectable()
export class SnapshotImportService {
  private readonly listing = new Mutex();

  constructor(
    private readonly config: AppConfig,
    private readonly catalogue: Catalogue,
    private readonly engine: SnapshotEngine,
    private readonly gate: WriteGate,
    private readonly operations: OperationsService,
  ) {}

  /** @param upload Passes the uploaded file to `receive`, and resolves when the request has been read. */
  import(
    upload: (receive: (archive: Readable) => Promise<void>) => Promise<void>,
  ): Promise<SnapshotDto> {
    const { snapshots } = this.config.cell;
    return this.operations.track('snapshot-import', null, async (progress) => {
      await makeDirectory(snapshots);
      const scratch = scratchPath(snapshots, 'import');
      try {
        await upload((archive) =>
          receiveArchive(archive.iterator({ destroyOnReturn: false }), scratch, progress),
        );
        const facts = await this.verify(scratch, progress);
        await this.listing.runExclusive(() => this.gate.pass(() => this.list(scratch, facts)));
        return toSnapshotDto(await this.catalogue.entry(facts.id));
      } finally {
        await removeTree(scratch);
      }
    });
  }

  private async verify(scratch: string, progress: Progress): Promise<CatalogueFacts> {
    const { cell } = this.config;
    const { problems } = await this.engine.run(
      'verifySnapshot',
      cell,
      scratch,
      { deep: true },
      progress.handle,
    );
    if (problems[0]) throw new CodedError('invalid', problems[0].code, problems[0].message);
    await this.catalogue.updateState(scratch, {
      imported: true,
      verification: { at: new Date().toISOString(), problems: [] },
    });
    const facts = await this.engine.run('identifySnapshot', cell, scratch);
    if (!facts) throw manifestInvalid('cannot be read');
    return facts;
  }

  private async list(scratch: string, facts: CatalogueFacts): Promise<void> {
    if (await this.catalogue.has(facts.id))
      throw new CodedError('conflict', 'SNAPSHOT_EXISTS', SNAPSHOT_EXISTS, {
        detail: `Its id is ${facts.id}.`,
      });
    const folder = join(this.config.cell.snapshots, snapshotFolderName(facts.createdAt, facts.id));
    try {
      await publish(scratch, folder);
      await this.gate.transaction((manager) =>
        manager.upsert(Snapshot, { ...facts, status: 'completed', filePath: folder }, ['id']),
      );
    } catch (error) {
      // Only what this import has put there: a folder that stood in the way is somebody's backup.
      if (!pathExists(scratch)) await removeSnapshotFolder(folder);
      throw error;
    }
  }
}
