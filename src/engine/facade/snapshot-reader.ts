import { open, rm } from 'node:fs/promises';
import type { Readable } from 'node:stream';
import { CodedError, toCodedError } from '../errors.js';
import { exportArchive } from '../format/export-archive.js';
import type { FileQuery } from '../inspect/browse.js';
import type { SnapshotDiff } from '../inspect/diff.js';
import type * as SnapshotTasks from '../snapshot-tasks.js';
import type { TaskRunner } from '../workers/worker-pool.js';
import type { Core } from './core.js';

/** In place of a snapshot's id: the Cell as it stands. */
export const LIVE = 'live';

export interface Download {
  name: string;
  sizeBytes: number;
  content: Readable;
}

/** Looks into snapshots and hands out their content, changing nothing. */
export class SnapshotReader {
  private readonly run: TaskRunner<typeof SnapshotTasks>;

  constructor(private readonly core: Core) {
    this.run = core.workers.tasks('engine/snapshot-tasks.js');
  }

  diff(id: string, against: string): Promise<SnapshotDiff> {
    return this.reading(id, (folder) => {
      const compare = (other?: string) => this.run('diffSnapshot', this.core.cell, folder, other);
      return against === LIVE ? compare() : this.reading(against, compare);
    });
  }

  async files(id: string, query: FileQuery) {
    const { entries, total } = await this.reading(id, (folder) =>
      this.run('listFiles', this.core.cell, folder, query),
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
      this.run('extractFile', this.core.cell, folder, path),
    );
    const handle = await open(copy).finally(() => rm(copy));
    return { name, sizeBytes: size, content: handle.createReadStream() };
  }

  /** The snapshot stays leased until the stream closes. */
  async archive(id: string): Promise<Download> {
    const { folder, release } = await this.core.snapshots.leases.lease(id);
    try {
      const [problem] = (await this.core.snapshots.get(id)).problems;
      if (problem) throw damaged(problem);
      const archive = await exportArchive(this.core, folder);
      archive.content.once('close', release);
      return archive;
    } catch (error) {
      release();
      throw error;
    }
  }

  /** A damaged snapshot is read as far as it goes, since its other files may be all that is left. */
  private reading<T>(id: string, work: (folder: string) => Promise<T>): Promise<T> {
    return this.core.snapshots.using(id, (folder) =>
      work(folder).catch(async (error: unknown) => {
        const { kind, code } = toCodedError(error);
        const mayBeDamage = kind === 'failed' || code === 'SNAPSHOT_ARTIFACT_MISSING';
        const [problem] = mayBeDamage ? (await this.core.snapshots.get(id)).problems : [];
        throw problem ? damaged(problem) : error;
      }),
    );
  }
}

function damaged(problem: string): CodedError {
  return new CodedError('invalid', 'SNAPSHOT_DAMAGED', 'Snapshot is damaged', { detail: problem });
}
