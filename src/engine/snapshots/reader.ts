import { open, rm, stat } from 'node:fs/promises';
import type { Readable } from 'node:stream';
import { z } from 'zod';
import { CodedError, ignoring, toCodedError } from '../base/errors.js';
import type { TaskRunner } from '../base/workers/worker-pool.js';
import type { Uses } from './context.js';
import { tidyPath } from './format/select-entries.js';
import type { Copy, FileQuery } from './inspect/browse.js';
import type { Damage } from './inspect/damage.js';
import type { DeletedQuery, DeletedRecord, DeletedRecords } from './inspect/deleted-records.js';
import type { Comparison, SnapshotDiff } from './inspect/diff.js';
import {
  fileMatcher,
  type FoundFile,
  type History,
  type HistoryQuery,
  type SearchedSnapshot,
} from './inspect/history.js';
import type { RowQuery, TableDiff } from './inspect/row-diff.js';
import type * as InspectTasks from './inspect/tasks.js';
import type { SnapshotView } from './snapshot-view.js';
import { Snapshots } from './snapshots.js';
import { exportArchive } from './transfer/export-archive.js';

/** This stands for the live Cell where a snapshot's id is expected. */
export const LIVE = 'live';

export interface Download {
  name: string;
  sizeBytes: number;
  content: Readable;
}

/** What a search of the timeline found, and the chains that could not be searched. */
export interface Witnessed<T> {
  items: T[];
  unsearched: string[];
}

/** What readers and restores need of the timeline, which is built on them. */
export interface Moments {
  usingMoment<T>(time: Date, work: (folder: string) => Promise<T>): Promise<T>;
  deletions(): Promise<Witnessed<DeletedRecord>>;
  removedFiles(): Promise<Witnessed<FoundFile>>;
}

/** An ISO time stands for a moment where a snapshot's id is expected. Undefined for an id. */
export function momentNamed(state: string): Date | undefined {
  if (!/^\d{4}-\d\d-\d\d(T|$)/.test(state)) return undefined;
  if (z.iso.datetime({ offset: true }).safeParse(state).success) return new Date(state);
  const message = 'Write a time with its seconds and its zone, such as 2030-01-31T14:03:00Z.';
  throw new CodedError('invalid', 'VALIDATION_FAILED', message);
}

/** Looks into snapshots and hands out their content, changing nothing. */
export class SnapshotReader {
  private readonly run: TaskRunner<typeof InspectTasks>;

  constructor(
    private readonly context: Uses<'cell' | 'workers'> & { snapshots: Snapshots },
    private readonly timeline: Moments,
  ) {
    this.run = context.workers.tasks('engine/snapshots/inspect/tasks.js');
  }

  diff(id: string, against: string): Promise<SnapshotDiff> {
    return this.comparing(id, against, (comparison) => this.run('diffSnapshot', comparison));
  }

  diffTable(id: string, against: string, query: RowQuery): Promise<TableDiff> {
    return this.comparing(id, against, (comparison) => this.run('diffTable', comparison, query));
  }

  /** It takes no lease: a snapshot that is deleted meanwhile counts as unsearched. */
  async history({ path, ...query }: HistoryQuery): Promise<History> {
    if (path === undefined && !query.search?.trim() && !query.deleted)
      throw new CodedError(
        'invalid',
        'VALIDATION_FAILED',
        'Give a path, a search or deleted=documents.',
      );
    const tidied = path === undefined ? undefined : tidyPath(path);
    const states = (await this.context.snapshots.byAgeOfContent()).map(toSearched);
    const saved = await this.run('findInHistory', this.context.cell, states, {
      ...query,
      path: tidied,
    });
    if (saved.total > 0) return saved;

    // The timeline is slower to search, so it is asked only for what no snapshot has.
    const { items, unsearched } = await this.timeline.removedFiles();
    const matches = fileMatcher(query.search);
    const found = items.filter(
      (file) =>
        (tidied ?? file.path) === file.path &&
        (!query.deleted || file.documentId !== null) &&
        matches(file.path, file.originalName ?? ''),
    );
    return {
      items: found.slice(query.offset, query.offset + query.limit),
      total: found.length,
      unsearched: [...saved.unsearched, ...unsearched],
    };
  }

  /** Searches the timeline as well as the snapshots. */
  async deletedRecords(query: DeletedQuery): Promise<DeletedRecords> {
    const { items, unsearched } = await this.timeline.deletions();
    const { cell, snapshots } = this.context;
    for (;;) {
      // Looking at the snapshots' files takes longer than the search, so only those in the answer get a look.
      const states = await snapshots.byAgeOfContent('as seen');
      const found = await this.run(
        'findDeletedRecords',
        cell,
        states.map(toSearched),
        items,
        query,
      );
      const offered = states.filter(
        ({ id, damaged }) => !damaged && found.items.some(({ snapshotId }) => snapshotId === id),
      );
      const seen = await Promise.all(
        offered.map(({ id }) => snapshots.get(id).catch(ignoring('SNAPSHOT_NOT_FOUND'))),
      );
      if (seen.every((snapshot) => snapshot?.damaged === false))
        return { ...found, unsearched: [...found.unsearched, ...unsearched] };
    }
  }

  damage(id: string): Promise<Damage> {
    return this.reading(id, (folder) => this.run('describeDamage', this.context.cell, folder));
  }

  files(id: string, query: FileQuery) {
    return this.reading(id, (folder) => this.run('listFiles', this.context.cell, folder, query));
  }

  file(id: string, path: string): Promise<Download> {
    return this.download(id, (folder) => this.run('copyFile', this.context.cell, folder, path));
  }

  database(id: string): Promise<Download> {
    return this.download(id, (folder) => this.run('copySavedDatabase', this.context.cell, folder));
  }

  /** The snapshot stays leased until the stream closes. */
  async archive(id: string): Promise<Download> {
    const { folder, release } = await this.context.snapshots.leases.lease(id);
    try {
      const [problem] = (await this.context.snapshots.get(id)).problems;
      if (problem) throw damaged(problem);
      const archive = await exportArchive(this.context, folder);
      archive.content.once('close', release);
      return archive;
    } catch (error) {
      release();
      throw error;
    }
  }

  /** A download is served from a copy, so that all of it is checked before its first byte is sent. */
  private async download(id: string, copy: (folder: string) => Promise<Copy>): Promise<Download> {
    const { path, name } = await this.reading(id, copy);
    const { size } = await stat(path);
    const handle = await open(path).finally(() => rm(path));
    return { name, sizeBytes: size, content: handle.createReadStream({ highWaterMark: 1 << 20 }) };
  }

  private comparing<T>(
    id: string,
    other: string,
    work: (comparison: Comparison) => Promise<T>,
  ): Promise<T> {
    return this.reading(id, (folder) => {
      const compare = (against?: string) => work({ cell: this.context.cell, folder, against });
      return other === LIVE ? compare() : this.reading(other, compare);
    });
  }

  /** A damaged snapshot is read as far as it goes, since its other files may be all that is left. */
  private reading<T>(id: string, work: (folder: string) => Promise<T>): Promise<T> {
    const time = momentNamed(id);
    if (time) return this.timeline.usingMoment(time, work);
    return this.context.snapshots.using(id, (folder) =>
      work(folder).catch(async (error: unknown) => {
        const { kind, code } = toCodedError(error);
        const mayBeDamage = kind === 'failed' || code === 'SNAPSHOT_ARTIFACT_MISSING';
        const [problem] = mayBeDamage ? (await this.context.snapshots.get(id)).problems : [];
        throw problem ? damaged(problem) : error;
      }),
    );
  }
}

function toSearched({
  id,
  filePath,
  momentAt,
  createdAt,
  damaged,
}: SnapshotView): SearchedSnapshot {
  return { id, folder: filePath, createdAt: momentAt ?? createdAt, damaged };
}

function damaged(problem: string): CodedError {
  return new CodedError('invalid', 'SNAPSHOT_DAMAGED', 'Snapshot is damaged', { detail: problem });
}
