import { realpath, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { z } from 'zod';
import { type CellLayout, INCLUDED_DIRS, OWN_DATABASES, OWN_DIRS } from '../base/cell-layout.js';
import { CodedError, describeError, ignoring } from '../base/errors.js';
import { parseJson } from '../base/io/json-file.js';
import type { Log } from '../base/log.js';
import {
  type Claim,
  type DirectoryMark,
  isSameDirectory,
  MAX_WRITER,
  outranks,
  WRITER_REFUSALS,
  type WriterRefusal,
} from '../policy/writer.js';
import type { WorkerPool } from '../base/workers/worker-pool.js';
import type * as InspectTasks from '../snapshots/inspect/tasks.js';
import { newWriterId, Settings, WRITER_SETTINGS } from '../store/settings.js';
import { StateStore } from '../store/state-store.js';
import { Destination } from './destinations/destination.js';
import { lineTag } from './vault/points.js';

const CLAIM_NAME = /-(\d{7})-([0-9a-f]{16})$/;
const CLAIM_TEXT = 'The directory that stored this file has taken over the Cell’s copies here.\n';
/** In the state: the claim that has outranked this directory's. */
const OUTRANKED_BY = 'writer.outranked-by';

const claimSchema = z.object({ number: z.int(), id: z.string() });
const writerSchema = claimSchema.extend({
  /** It is absent in a Cell that was made from a copy. */
  directory: z
    .object({ inode: z.string(), bornAt: z.string().optional(), path: z.string() })
    .optional(),
  /** A copy that has added vaults of its own is another Cell in those, and writes only to them. */
  branch: z.object({ id: z.string(), vaults: z.array(z.string()) }).optional(),
  /** A copy keeps the original's path here, where `directory` does not name it. */
  copiedFrom: z.string().optional(),
});
type StoredWriter = z.infer<typeof writerSchema>;

interface WriterParts {
  cell: CellLayout;
  settings: Settings;
  state: StateStore;
  workers: WorkerPool;
  log: Log;
}

/**
 * Decides whether this directory may write and prune off-site.
 *
 * A copy of a Cell has all of the Cell's settings, so one of them names the writer by a mark of its
 * directory, which no copy has. Since that setting travels in the snapshots, the writer stays the
 * writer when it loses `relay-ops.db`. A copy becomes the writer by a take-over, which gives it the
 * next number. It stores that number as a claim at each destination, and a writer that finds a
 * higher claim than its own stops for good.
 */
export class Writer {
  private constructor(
    private readonly settings: Settings,
    private readonly state: StateStore,
    private readonly here: DirectoryMark,
    /** Stands for the stored record until that has been written. */
    private readonly initial: StoredWriter,
  ) {}

  /**
   * A Cell without a mark is new, or was upgraded. It marks itself, unless all its work is older
   * than its directory, which shows that it was copied here.
   * @param lastWorkAt When the Cell last made a backup; undefined if it never has.
   */
  static async open(
    { cell, settings, state, workers, log }: WriterParts,
    lastWorkAt: () => Promise<number | undefined>,
  ): Promise<Writer> {
    const here = await markOf(cell.root);
    let stored = readWriter(settings);
    if (!stored) {
      const wasCopied = Number(here.bornAt ?? 0) / 1e6 > ((await lastWorkAt()) ?? Infinity);
      const inspect = workers.tasks<typeof InspectTasks>('engine/snapshots/inspect/tasks.js');
      // Neither a damaged database nor a full disk may keep the Cell from opening.
      const warn = (error: unknown): undefined => {
        log.warn(`Marking the Cell: ${describeError(error)}`);
      };
      const origin = wasCopied
        ? { copiedFrom: await inspect('findOriginal', cell).catch(warn) }
        : { directory: here };
      stored = { number: 0, id: newWriterId(), ...origin };
      await settings.writeUnset(WRITER_SETTINGS, { writer: JSON.stringify(stored) }).catch(warn);
    }
    const writer = new Writer(settings, state, here, stored);
    if (writer.copiedFrom) await assertNothingShared(cell.root, writer.copiedFrom);
    return writer;
  }

  get number(): number {
    return this.stored.number;
  }

  /** The lineage under which this directory stores copies. A Cell that is restored from a branch stays on it. */
  get lineage(): string {
    const { branch } = this.stored;
    return this.settings.lineage() + (branch ? `/${branch.id}` : '');
  }

  /** Whether this directory is the writer of a branch. */
  get hasBranched(): boolean {
    const { stored } = this;
    return stored.branch !== undefined && this.isMarked(stored);
  }

  /** The original's path, if this directory was copied from it file by file and has not taken over. */
  get copiedFrom(): string | undefined {
    const { stored } = this;
    return this.isMarked(stored)
      ? stored.copiedFrom
      : (stored.directory?.path ?? stored.copiedFrom);
  }

  /** It answers from the record alone. `location` is given for a vault. */
  refusal(location?: string): WriterRefusal | undefined {
    const { stored } = this;
    if (!this.isMarked(stored) || stored.branch?.vaults.includes(location ?? '') === false)
      return 'NOT_THE_WRITER';
    const other = this.state.get(OUTRANKED_BY, claimSchema);
    return other && outranks(other, stored) ? 'TAKEN_OVER' : undefined;
  }

  assertMayWrite(location?: string): void {
    const code = this.refusal(location);
    if (code) throw new CodedError('conflict', code, WRITER_REFUSALS[code], { isTransient: true });
  }

  /** Learns from a destination whether another directory has taken over. Resolves with its highest claim. */
  async readClaims(destination: Destination, location?: string): Promise<Claim | undefined> {
    const [highest] = (await destination.list(this.claimPrefix))
      .flatMap(({ name }) => {
        const [, number, id] = CLAIM_NAME.exec(name) ?? [];
        return id ? { number: Number(number), id } : [];
      })
      .sort((a, b) => (outranks(a, b) ? -1 : 1));
    if (highest && !this.refusal(location) && outranks(highest, this.stored))
      await this.state.set(OUTRANKED_BY, highest);
    return highest;
  }

  /** Comes before each write or removal. It also stores a claim that the take-over could not. */
  async confirm(destination: Destination, location?: string): Promise<number> {
    const highest = await this.readClaims(destination, location);
    this.assertMayWrite(location);
    const { number, id } = this.stored;
    if (number > 0 && highest?.id !== id) {
      const name = `${this.claimPrefix}${String(number).padStart(7, '0')}-${id}`;
      await destination.put(name, Buffer.from(CLAIM_TEXT), { ifAbsent: true });
    }
    return number;
  }

  /** @param seen The writers' numbers that the destinations show. */
  async takeOver(seen: number[]): Promise<void> {
    const other = this.state.get(OUTRANKED_BY, claimSchema);
    const number = Math.max(this.number, other?.number ?? 0, ...seen) + 1;
    if (number > MAX_WRITER)
      throw new CodedError(
        'invalid',
        'CLAIMS_EXHAUSTED',
        'A destination has a claim that none can outrank.',
        {
          detail: 'Remove that vault, and add a new one.',
        },
      );
    await this.store({
      number,
      id: newWriterId(),
      directory: this.here,
      branch: this.stored.branch,
    });
  }

  /** A branch's own writer has only the original left to take over from, so it first becomes a plain copy again. */
  async leaveBranch(): Promise<void> {
    const { number, id, copiedFrom, branch } = this.stored;
    if (this.hasBranched && !this.refusal(branch?.vaults[0]))
      await this.store({ number, id, copiedFrom });
  }

  /** Lets a copy write to a vault that it has added itself, and where the original has nothing. */
  async allow(location: string): Promise<void> {
    if (this.refusal(location) !== 'NOT_THE_WRITER') return;
    const { stored, copiedFrom } = this;
    const own = this.isMarked(stored)
      ? stored
      : { number: stored.number, id: newWriterId(), copiedFrom, branch: undefined };
    const { id, vaults } = own.branch ?? { id: own.id, vaults: [] };
    await this.store({
      ...own,
      directory: this.here,
      branch: { id, vaults: [...vaults, location] },
    });
    await this.state.remove(OUTRANKED_BY);
  }

  /** It is read each time, since a command may take over beside the running server. */
  private get stored(): StoredWriter {
    return readWriter(this.settings) ?? this.initial;
  }

  private get claimPrefix(): string {
    return `claims/${lineTag(this.lineage)}-`;
  }

  private isMarked({ directory }: StoredWriter): boolean {
    return directory !== undefined && isSameDirectory(directory, this.here);
  }

  private store(writer: StoredWriter): Promise<void> {
    return this.settings.write(WRITER_SETTINGS, { writer: JSON.stringify(writer) });
  }
}

function readWriter(settings: Settings): StoredWriter | undefined {
  return writerSchema.safeParse(parseJson(settings.read(WRITER_SETTINGS).writer)).data;
}

/**
 * `cp -a` copies a link as a link, so the copy's retention, seed or restore would work in the
 * original's folder.
 */
async function assertNothingShared(root: string, original: string): Promise<void> {
  const real = (...path: string[]) => realpath(join(...path)).catch(() => undefined);
  if ((await real(root)) === (await real(original))) return;
  for (const name of [...OWN_DATABASES, ...OWN_DIRS, ...INCLUDED_DIRS]) {
    const target = await real(root, name);
    if (target === undefined || target !== (await real(original, name))) continue;
    throw new CodedError(
      'invalid',
      'SHARED_WITH_ORIGINAL',
      `This is a copy of the Cell at ${original}, and its ${name} leads to the same place`,
      {
        detail: 'give the copy its own, or remove that link from the Cell that is no longer used.',
      },
    );
  }
}

async function markOf(path: string): Promise<DirectoryMark> {
  const stats = await stat(path, { bigint: true }).catch(ignoring('ENOENT', 'ENOTDIR'));
  const { ino = 0n, birthtimeNs = 0n, ctimeNs } = stats ?? {};
  // Where the system keeps no birth time, Node gives zero or the time of the last change.
  const isKept = birthtimeNs !== 0n && birthtimeNs !== ctimeNs;
  return { inode: String(ino), bornAt: isKept ? String(birthtimeNs) : undefined, path };
}
