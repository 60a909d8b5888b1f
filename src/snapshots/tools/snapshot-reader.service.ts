import { open, rm } from 'node:fs/promises';
import { Readable } from 'node:stream';
import { Injectable } from '@nestjs/common';
import { CodedError, toCodedError } from '../../engine/errors.js';
import { exportArchive } from '../../engine/format/export-archive.js';
import { inspectSnapshot } from '../../engine/catalogue/inspect-folder.js';
import { AppConfig } from '../../platform/config/app-config.js';
import { Catalogue } from '../catalogue/catalogue.js';
import { SnapshotEngine } from '../snapshot-engine.js';
import {
  LIVE,
  type SnapshotDiffDto,
  type SnapshotFilesDto,
  type SnapshotFilesQuery,
} from './snapshot-tools.dto.js';

export interface Download {
  name: string;
  sizeBytes: number;
  content: Readable;
}

/** Looks into snapshots and hands out their content, changing nothing. */
@Injectable()
export class SnapshotReaderService {
  constructor(
    private readonly config: AppConfig,
    private readonly catalogue: Catalogue,
    private readonly engine: SnapshotEngine,
  ) {}

  diff(id: string, against: string): Promise<SnapshotDiffDto> {
    return this.reading(id, (folder) => {
      const compare = (other?: string) =>
        this.engine.run('diffSnapshot', this.config.cell, folder, other);
      return against === LIVE ? compare() : this.reading(against, compare);
    });
  }

  async files(id: string, query: SnapshotFilesQuery): Promise<SnapshotFilesDto> {
    const { entries, total } = await this.reading(id, (folder) =>
      this.engine.run('listFiles', this.config.cell, folder, query),
    );
    const files = entries.map(
      ({ path, type, size, mtimeUs, sha256 = null, target = null, originalName = null }) => ({
        path,
        type,
        size,
        modifiedAt: new Date(mtimeUs / 1000),
        sha256,
        target,
        originalName,
      }),
    );
    return { files, total };
  }

  /** The file is checked against its hash before its first byte is sent. */
  async file(id: string, path: string): Promise<Download> {
    const { copy, size, name } = await this.reading(id, (folder) =>
      this.engine.run('extractFile', this.config.cell, folder, path),
    );
    const handle = await open(copy).finally(() => rm(copy));
    return { name, sizeBytes: size, content: handle.createReadStream() };
  }

  /** The snapshot stays leased until the stream closes. */
  async archive(id: string): Promise<Download> {
    const { folder, release } = await this.catalogue.lease(id);
    try {
      const [problem] = (await inspectSnapshot(folder)).problems;
      if (problem) throw damaged(problem);
      const { content, ...archive } = await exportArchive(folder);
      return {
        ...archive,
        content: Readable.from(content, { objectMode: false }).once('close', release),
      };
    } catch (error) {
      release();
      throw error;
    }
  }

  /** A damaged snapshot is read as far as it goes, since its other files may be all that is left. */
  private reading<T>(id: string, work: (folder: string) => Promise<T>): Promise<T> {
    return this.catalogue.using(id, (folder) =>
      work(folder).catch(async (error: unknown) => {
        const [problem] =
          toCodedError(error).kind === 'failed' ? (await inspectSnapshot(folder)).problems : [];
        throw problem ? damaged(problem) : error;
      }),
    );
  }
}

function damaged(problem: string): CodedError {
  return new CodedError('invalid', 'SNAPSHOT_DAMAGED', 'Snapshot is damaged', { detail: problem });
}
