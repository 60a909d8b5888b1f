import { isDeepStrictEqual } from 'node:util';
import { z } from 'zod';
import { allFinished } from '../../base/concurrency.js';
import { hasCode } from '../../base/errors.js';
import { sha256Hex } from '../../base/io/blocks.js';
import { FileLock } from '../../base/io/file-lock.js';
import { newestFirst } from '../../policy/copies.js';
import { writerOf } from '../../policy/writer.js';
import type { StateStore } from '../../store/state-store.js';
import { pause } from '../destinations/retry.js';
import { survivesDiskLoss } from '../destinations/same-disk.js';
import { type OffsiteParts, Target } from '../target.js';
import { hasProof } from './drill.js';
import { vaultError } from './errors.js';
import type { StoredObjects } from './listing.js';
import { PointCache } from './point-cache.js';
import { lineTag, type ListedPoint, listPoints, readPoints } from './points.js';
import type { OwnVault, Registry } from './registry.js';
import { type Session, withSession } from './session.js';

const LOCK_POLL_MS = 100;

const TEST_OBJECT = 'append-only-test.txt';
const TEST_TEXT = 'relay-ops tries to overwrite and delete this file, and expects to be refused.\n';

/** These are faults of the request, and say nothing about the vault. */
const CALLERS_FAULTS = [
  'VAULT_WRONG_IDENTITY',
  'VAULT_POINT_NOT_FOUND',
  'VAULT_OUT_OF_RANGE',
  'VAULT_NOT_MOUNTED',
];

const isOfVault = (error: unknown) => !hasCode(error, ...CALLERS_FAULTS);

/** One vault of the Cell, and what all operations on it share: their lock, their record and their report. */
export class VaultHandle {
  readonly record: VaultRecord;

  constructor(
    readonly parts: OffsiteParts,
    private readonly target: Pick<Target, 'record' | 'failure'>,
    private readonly registry: Registry,
    readonly vault: OwnVault,
  ) {
    this.record = new VaultRecord(parts.state, vault);
  }

  get lineage(): string {
    return this.parts.writer.lineage;
  }

  get line(): string {
    return lineTag(this.lineage);
  }

  /** The locks only spare double work. A push, a check and a prune are safe beside each other. */
  async operate<T>(
    task: 'push' | 'check' | 'prune',
    work: (session: Session) => Promise<T>,
  ): Promise<T> {
    const { cell, operations, writer } = this.parts;
    const { name, location } = this.vault;
    if (task !== 'check') writer.assertMayWrite(location);
    const lock = new FileLock(cell, `vault-${task}-${name}`);
    const run = () =>
      operations.track(`vault-${task}`, name, async (progress) => {
        const release =
          task === 'check'
            ? await lock.acquire('exclusive', () => pause(LOCK_POLL_MS, progress.signal))
            : lock.tryAcquire();
        if (!release) throw vaultError('BUSY');
        return withSession(this.vault, { ...this.parts, progress }, work).finally(release);
      });
    // Each operation lists the vault, so it is a probe as well. A vault that is away fails only that.
    const isAway = (error: unknown) => hasCode(error, 'VAULT_EMPTY');
    const asTask = () =>
      this.target.record(task, run, (error) => !isAway(error) && isOfVault(error));
    return this.target.record('probe', asTask, isAway);
  }

  /** Uses the destination briefly. The outcome is the probe's, since it says whether the vault can be reached. */
  reach<T>(work: (session: Session) => Promise<T>): Promise<T> {
    const means = { ...this.parts, signal: this.parts.stopping };
    return this.target.record('probe', () => withSession(this.vault, means, work), isOfVault);
  }

  /** `session`, reading points from this host's copies. A folder costs nothing to read, and has none. */
  cached(session: Session, isDue?: (id: string) => boolean): Session {
    if (this.vault.address.kind === 'folder') return session;
    return { ...session, pointCache: PointCache.of(this.parts.cell, this.vault.name, isDue) };
  }

  get hasFailedPush(): boolean {
    return this.target.failure('push') !== undefined;
  }

  /** Whether the last listing showed a point or a chain that this directory stored. */
  get hasOwnCopy(): boolean {
    const seen = this.record.get('seen');
    // A release that knew no claims recorded only its points.
    return (
      (seen?.lastWriter ?? (seen?.newest && writerOf(seen.newest))) === this.parts.writer.number
    );
  }

  /** Resolves with this directory's number as the writer, and throws if it may not write. */
  confirmWriter({ destination }: Session): Promise<number> {
    return this.parts.writer.confirm(destination, this.vault.location);
  }

  /** Lists the points, and records what that shows. */
  async noteListing(session: Session): Promise<void> {
    const pushed = this.record.get('pushed');
    const points = await listPoints(session);
    const own = points.filter(({ line }) => line === this.line);
    const others = points.filter(({ line }) => line !== this.line);
    const [newest] = own;
    const bases = await listPoints(session, 'chains/');
    const chains = bases.filter(({ line }) => line === this.line);
    const cached = this.cached(session);
    await cached.pointCache?.keepOnly([...points, ...bases]);
    const [last] = newestFirst([...own, ...chains]);
    const survives = await survivesDiskLoss(this.vault.address, this.parts.cell.root);
    await this.parts.writer.readClaims(session.destination, this.vault.location);
    const looksRebuilt =
      own.length > 0 &&
      others.length > 0 &&
      !(await hasFiles(cached, own)) &&
      (await hasFiles(cached, others));
    if (points.length > 0) await this.noteInUse();
    // A push that ended meanwhile has seen more.
    if (!isDeepStrictEqual(pushed, this.record.get('pushed'))) return;
    await this.record.set('seen', {
      pointCount: own.length,
      newest: newest && { id: newest.id, sequence: newest.sequence, createdAt: newest.createdAt },
      otherPointCount: others.length,
      chainCount: chains.length,
      lastWriter: last && writerOf(last),
      expectedSequence: pushed?.sequence ?? 0,
      survivesDiskLoss: survives,
      looksRebuilt,
    });
  }

  /** Records all that the status shows, at the end of a push or a check. */
  async noteContents(session: Session, { sizeBytes }: StoredObjects): Promise<void> {
    const [keepsVersions] = await allFinished([
      session.destination.keepsVersions(),
      this.noteListing(session),
      this.noteProof(session),
    ]);
    await this.record.set('storage', { sizeBytes, keepsVersions });
  }

  /** `--append-only` binds only this program. The store has to refuse a thief, so the store is tried. */
  async testAppendOnly({ destination }: Session): Promise<void> {
    const { appendOnly, location } = this.vault;
    if (!appendOnly || this.parts.writer.refusal(location)) return;
    const destruction = await destination.tryToDestroy(TEST_OBJECT, Buffer.from(TEST_TEXT));
    await this.record.set('destruction', destruction);
  }

  noteMarked(): Promise<void> {
    return this.registry.noteMarked(this.vault);
  }

  noteInUse(): Promise<void> {
    return this.registry.noteHasPoints(this.vault);
  }

  get isKeyProved(): boolean {
    return this.record.get('provedKey') === this.vault.key.fingerprint;
  }

  /** A drill on another machine leaves word in the vault. */
  async noteProof(session: Session): Promise<void> {
    const { key } = this.vault;
    if (!this.isKeyProved && (await hasProof(session, key)))
      await this.record.set('provedKey', key.fingerprint);
  }
}

async function hasFiles(session: Session, newestFirst: ListedPoint[]): Promise<boolean> {
  const [newest] = await readPoints(session, newestFirst.slice(0, 1));
  return Boolean(newest?.summary?.filled.length);
}

const strings = z.array(z.string());

const PARTS = {
  /** What the last listing showed. */
  seen: z.object({
    pointCount: z.number(),
    newest: z.object({ id: z.string(), sequence: z.number(), createdAt: z.number() }).optional(),
    otherPointCount: z.number(),
    chainCount: z.number().optional(),
    /** The highest writer's number among this Cell's points and chains. */
    lastWriter: z.number().optional(),
    survivesDiskLoss: z.boolean().optional(),
    /** The last push that had ended when the listing began. A later one cannot be missed from it. */
    expectedSequence: z.number().optional(),
    /** This Cell's newest point has no files, and another Cell's has. */
    looksRebuilt: z.boolean(),
  }),
  storage: z.object({ sizeBytes: z.number(), keepsVersions: z.boolean().optional() }),
  pushed: z.object({ at: z.number(), sequence: z.number(), uploadedBytes: z.number() }),
  /** It is noted before its point is written, so that a killed push leaves no point that seems a stranger's. */
  lastSequence: z.number(),
  checked: z.object({ at: z.number(), ok: z.boolean(), cursor: z.string().optional() }),
  /** When the last scheduled check began. The next reads the objects whose turn has come since. */
  readUntil: z.number(),
  damage: z.object({
    faults: z.array(z.object({ point: z.string(), objects: strings, isOwnFault: z.boolean() })),
    badCopies: strings,
    refused: z.array(z.object({ point: z.string(), code: z.string(), message: z.string() })),
    /** The points that a push has tried to repair, and could not. */
    lost: strings,
    message: z.string(),
  }),
  /** When a removable vault was found absent. */
  awaySince: z.number(),
  /** When the oldest moment was recorded that the last sending did not deliver. */
  unsentSince: z.number(),
  /** How this host has been able to destroy an object of an append-only vault. */
  destruction: z.enum(['overwrite', 'delete']),
  /** The fingerprint of the recipients whose identity has restored a point. */
  provedKey: z.string(),
};
type Part = keyof typeof PARTS;
export type Recorded<P extends Part> = z.infer<(typeof PARTS)[P]>;

/** What this host remembers of a vault, for the status. No push relies on it for what the vault has. */
export class VaultRecord {
  private readonly prefix: string;

  constructor(
    private readonly state: StateStore,
    { name, location }: Pick<OwnVault, 'name' | 'location'>,
  ) {
    this.prefix = `vault.${name}.${sha256Hex(location).slice(0, 8)}.`;
  }

  static async forget(state: StateStore, name: string): Promise<void> {
    for (const key of state.keys(`vault.${name}.`)) await state.remove(key);
  }

  get<P extends Part>(part: P): Recorded<P> | undefined {
    return this.state.get(this.prefix + part, PARTS[part] as z.ZodType) as Recorded<P> | undefined;
  }

  /** Writes only what differs, since probes come often. */
  async set<P extends Part>(part: P, value: Recorded<P> | undefined): Promise<void> {
    if (JSON.stringify(value) === JSON.stringify(this.get(part))) return;
    await (value === undefined
      ? this.state.remove(this.prefix + part)
      : this.state.set(this.prefix + part, value));
  }

  get hasCopies(): boolean {
    const { pointCount = 0, chainCount = 0 } = this.get('seen') ?? {};
    return pointCount + chainCount > 0;
  }

  /** Whether a point is damaged that no push has tried to repair yet. */
  get hasFreshDamage(): boolean {
    const { faults = [], lost = [] } = this.get('damage') ?? {};
    return faults.some(({ point }) => !lost.includes(point));
  }

  /** The number of the last push, if the vault has gone back behind it. */
  get missingSequence(): number | undefined {
    const { newest, expectedSequence = this.get('pushed')?.sequence ?? 0 } = this.get('seen') ?? {};
    return (newest?.sequence ?? 0) < expectedSequence ? expectedSequence : undefined;
  }
}
