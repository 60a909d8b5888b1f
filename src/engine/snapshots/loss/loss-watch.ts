import { readFileSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { Mutex } from 'async-mutex';
import { z } from 'zod';
import { topDirectoryOf } from '../../base/archive/entry.js';
import { lossesLock } from '../../base/cell-locks.js';
import {
  CodedError,
  describeError,
  hasCode,
  ignoring,
  toCodedError,
  unless,
} from '../../base/errors.js';
import { makeDirectory, writeJsonDurably } from '../../base/io/durable.js';
import { parseJson } from '../../base/io/json-file.js';
import { Progress } from '../../base/progress.js';
import { commandText } from '../../policy/command-text.js';
import { goodBackups, type Hold, isGood } from '../../policy/copies.js';
import { heldCopy } from '../../policy/holds.js';
import { BUNDLE_JOBS, vaultJobName } from '../../policy/offsite-verdict.js';
import { type Assessment, type Reason, toReasons } from '../../policy/reasons.js';
import {
  addStep,
  afterComparing,
  baselinesFor,
  cameAfter,
  type Comparison,
  currentLosses,
  describeDrops,
  describeLoss,
  type Drop,
  type Excuse,
  excusesSchema,
  findLoss,
  heldUntil,
  type History,
  isCompared,
  isOpen,
  type Loss,
  lossHolds,
  lossSchema,
  mayBeEcho,
  type Memory,
  memorySchema,
  openFindings,
  revised,
  rolledBack,
  type State,
  subjectOf,
  trendHolds,
  unexplained,
  type WayBack,
  withExcuse,
} from '../../policy/sudden-loss.js';
import { chainAt } from '../../policy/timeline-ranges.js';
import { isHeld } from '../../policy/timeline-retention.js';
import { toCopy } from '../catalogue/entry.js';
import type { Uses } from '../context.js';
import { isOwnFormat } from '../format/manifest.js';
import { openSnapshot } from '../format/stored-snapshot.js';
import type { SnapshotMaker } from '../maker.js';
import type * as SnapshotTasks from '../tasks.js';
import type { Baseline } from './measure-drops.js';

/** These are files, since without them a rebuilt `relay-ops.db` would bring back alarms that were settled. */
const [MEMORY, EXCUSES] = ['loss-memory.json', 'loss-excuses.json'];
const RECORD_DAMAGED = 'LOSS_RECORD_DAMAGED';
const NO_MEMORY: Memory = { lastBackup: 0, bases: [], trends: {} };

/** Of a longer backlog, as after an upgrade, only the newest states are compared with their day. */
const MAX_BACKLOG = 10;
/** How long the status waits for the comparison of a new backup. */
const STATUS_WAIT_MS = 5000;
/** The status is asked every second, which is too often to retry a comparison that fails. */
const RETRY_MS = 60_000;

type StoredState = State & { folder: string };

/** The timeline has states that no backup saw, such as files that came and went between two. */
export interface TimelineStates {
  /** Lists the chains, oldest first. */
  chains(): Promise<{ name: string; baseFolder: string; spans: { from: number; to: number }[] }[]>;
  /** Gives `use` a throwaway snapshot of the moment before most files changed at once, if many did. */
  usingEve<T>(
    between: { from: number; to: number },
    use: (eve: { at: number; folder: string }) => Promise<T>,
  ): Promise<T | undefined>;
  /** Lists a moment as a snapshot, and resolves with its id if that was possible. */
  keep(at: number): Promise<string | undefined>;
}

/** What a partial restore has overwritten or removed. */
interface RestoredItems {
  preRestoreSnapshotId: string | null;
  files: { changed: string[]; removed: string[] };
  tables: { name: string; removed: number; changed: number }[];
}

export interface Acknowledgement {
  acknowledged: { noticedAt: Date; summary: string; keptUntil: Date }[];
}

/** Compares each new state of the Cell with those before, and keeps the record of sudden losses. */
export class LossWatch {
  /** It lies among the snapshots that it holds, so it outlasts `relay-ops.db`. */
  private readonly ledger: string;
  private readonly turn = new Mutex();
  private readonly excusing = new Mutex();
  /** By the folder of a chain's base: the sequence number that the next backup was then to get. */
  private baseSequences = new Map<string, number | undefined>();
  private failedAt = -Infinity;

  constructor(
    private readonly context: Uses<'cell' | 'workers' | 'jobs' | 'catalogue' | 'clock' | 'log'>,
    private readonly maker: SnapshotMaker,
    private readonly timeline: TimelineStates,
  ) {
    this.ledger = join(context.cell.snapshots, '.losses.json');
  }

  /** Resolves once every state that exists now has been compared. */
  async compare(): Promise<void> {
    if ((await this.backlog()).pending.length === 0) return;
    await this.exclusively(async () => {
      const { states, pending } = await this.backlog();
      for (const state of pending.slice(-MAX_BACKLOG)) await this.compareState(state, states);
    });
  }

  /**
   * What no kind of retention may remove. It compares first, and so throws if that cannot be done,
   * unless the disk is full: then only pruning can make room, and the last compared backup stays.
   */
  async holds(): Promise<Hold[]> {
    const hasRoom = await this.compare().then(
      () => true,
      (error: unknown) => {
        if (toCodedError(error).code !== 'DISK_FULL') throw error;
        return false;
      },
    );
    const { states, pending } = await this.backlog();
    const backups = states.filter(({ isBackup }) => isBackup);
    const first = backups.findIndex((state) => pending.includes(state));
    const waiting = first < 0 ? [] : backups.slice(Math.max(first - 1, 0));
    return [
      ...(await this.lossHolds()),
      ...trendHolds(this.memory().trends, this.context.clock.now()),
      ...(hasRoom ? waiting : waiting.slice(0, 1)).map(({ at }) => ({
        at,
        until: Infinity,
        reason: 'not yet compared',
      })),
    ];
  }

  /**
   * The holds that a new off-site copy carries, and the snapshots that they keep, oldest first,
   * which each destination should have too.
   */
  async forOffsite(): Promise<{ holds: Hold[]; held: { id: string; createdAt: number }[] }> {
    // Retention reports a comparison that fails, which must not keep a backup from going off-site.
    await this.compare().catch(() => undefined);
    const holds = (await this.lossHolds().catch(ignoring(RECORD_DAMAGED))) ?? [];
    const held = this.context.catalogue.table
      .all()
      .map(toCopy)
      .filter((copy) => isGood(copy) && copy.purpose !== 'foreign')
      .filter(({ createdAt }) => holds.some(({ at }) => at === createdAt));
    return { holds, held: held.sort((a, b) => a.createdAt - b.createdAt) };
  }

  private async lossHolds(): Promise<Hold[]> {
    return lossHolds(await this.losses(), this.context.clock.now());
  }

  async assess(now: number): Promise<Assessment> {
    const isUpToDate = await this.catchUp();
    const reasons: Reason[] = [];
    try {
      for (const loss of currentLosses(await this.losses(), now).filter(isOpen))
        reasons.push({ code: 'SUDDEN_LOSS', message: await this.describe(loss, now) });
    } catch (error) {
      reasons.push({ code: 'SUDDEN_LOSS', message: describeError(error) });
    }
    const advice = toReasons({
      NOT_COMPARED:
        !isUpToDate && 'The newest backup has yet to be compared with the earlier ones.',
    });
    return { reasons, advice };
  }

  /** Says that what has gone so far was meant to. The copies from before stay for their 30 days. */
  async acknowledge(): Promise<Acknowledgement> {
    // A script acknowledges straight after its backup. A damaged record fails this, and is reset below.
    await this.compare().catch(() => undefined);
    return this.exclusively(async () => {
      const { states, pending } = await this.backlog();
      const losses = await this.losses().catch(async (error: unknown) => {
        if (!hasCode(error, RECORD_DAMAGED)) throw error;
        await writeJsonDurably(this.ledger, []);
        return [];
      });
      const comparedAt = states.findLast((state) => !pending.includes(state))?.at ?? 0;
      const ended = (loss: Loss) => ({
        ...loss,
        acknowledgedUpTo: Math.max(comparedAt, loss.seen.at),
      });
      await this.record(
        losses,
        losses.map((loss) => (isOpen(loss) ? ended(loss) : loss)),
      );
      return {
        acknowledged: losses.filter(isOpen).map((loss) => ({
          noticedAt: new Date(loss.noticedAt),
          summary: describeDrops(openFindings(loss)),
          keptUntil: new Date(heldUntil(loss)),
        })),
      };
    });
  }

  /** A clear or a seed replaces all that the Cell held, which is no loss. */
  excuseAll(): Promise<void> {
    return this.excuse({});
  }

  excuseRows(table: string, count: number): Promise<void> {
    return this.excuse({ gone: { [subjectOf({ kind: 'rows', name: table })]: count } });
  }

  /**
   * What a restore replaced is no loss, and what it brought back may end one. The caller holds the
   * snapshot lock.
   * @param items What it wrote, unless it was whole.
   */
  async noteRestore(id: string, items?: RestoredItems): Promise<void> {
    await this.excuse(
      items ? { gone: replacedBy(items, await this.databasesBefore(items)) } : { restored: id },
    );
    await this.lookAfterRestore(id, !items).catch((error: unknown) =>
      this.context.log.warn(
        `The next backup will tell if the loss is over: ${describeError(error)}`,
      ),
    );
  }

  /** A safety snapshot that cannot be read excuses no database, which at worst causes a false alarm. */
  private async databasesBefore({ preRestoreSnapshotId }: RestoredItems): Promise<string[]> {
    const { catalogue, workers } = this.context;
    const entry = preRestoreSnapshotId && catalogue.table.get(preRestoreSnapshotId);
    if (!entry) return [];
    const run = workers.tasks<typeof SnapshotTasks>('engine/snapshots/tasks.js');
    return run('databasePaths', catalogue.folderOf(entry)).catch(() => []);
  }

  /** Compares for as long as the status can wait. Retention reports a comparison that fails. */
  private async catchUp(): Promise<boolean> {
    const isDone = async () => (await this.backlog()).pending.length === 0;
    if (await isDone()) return true;
    if (this.context.clock.elapsed() - this.failedAt < RETRY_MS) return false;
    const comparing = this.compare().catch(() => (this.failedAt = this.context.clock.elapsed()));
    const waiting = new AbortController();
    await Promise.race([comparing, sleep(STATUS_WAIT_MS, undefined, { signal: waiting.signal })]);
    waiting.abort();
    return isDone();
  }

  private async lookAfterRestore(id: string, isWhole: boolean): Promise<void> {
    if (!(await this.losses()).some(isOpen)) return;
    const { purpose, createdAt = Infinity, momentAt } = this.context.catalogue.table.get(id) ?? {};
    if (isWhole && purpose !== 'foreign') {
      const time = momentAt ? Date.parse(momentAt) : createdAt;
      await this.exclusively(async () => {
        const losses = await this.losses();
        await this.record(
          losses,
          losses.map((loss) => rolledBack(loss, time)),
        );
      });
    }
    // The newest backup still lacks what went, and only a new one can show that it is back.
    await this.maker.take({ label: 'After restore', type: 'auto' }, new Progress());
  }

  /**
   * An excuse that is not saved may cause a false alarm, which is no reason to fail work that is
   * done.
   */
  private excuse(what: Pick<Excuse, 'gone' | 'restored'>): Promise<void> {
    const { catalogue, log } = this.context;
    return this.excusing
      .runExclusive(() => {
        const after = goodBackups(catalogue.table.all().map(toCopy))[0]?.sequence ?? 0;
        const before = this.maker.nextSequence();
        const next = { ...what, at: this.context.clock.now(), after, before };
        return this.save(EXCUSES, withExcuse(this.excuses(), next, this.memory().lastBackup));
      })
      .catch((error: unknown) => log.warn(`This may be taken for a loss: ${describeError(error)}`));
  }

  private async compareState(state: StoredState, states: StoredState[]): Promise<void> {
    const [memory, losses] = [this.memory(), await this.losses()];
    const history = { trends: memory.trends, excuses: this.excuses(), losses };
    const earlier = states.slice(0, states.indexOf(state));
    const found = await this.search(state, earlier, memory, history);
    const [loss, trends] = [found.loss && (await this.withSnapshots(found.loss)), found.trends];
    const standing = [];
    for (const other of losses) standing.push(await this.revise(other, state));

    // The loss is durable before the state counts as compared, which is what lets retention go on.
    await this.record(losses, loss ? [...standing, loss] : standing);
    await this.save(MEMORY, afterComparing(state, states, { ...memory, trends }));
    if (loss) await this.announce(loss);
  }

  private async search(
    state: StoredState,
    earlier: StoredState[],
    memory: Memory,
    history: History,
  ) {
    const now = this.context.clock.now();
    const compare = async (baselines: (State & { folder?: string })[], subjects?: string[]) => {
      const wanted = baselines.map((baseline) => ({ ...baseline, subjects }));
      return (await this.measure(state, wanted)).flatMap((drops, index): Comparison[] => {
        const baseline = baselines[index];
        return drops && baseline ? [unexplained(state, { baseline, drops }, history, now)] : [];
      });
    };
    const baselines = baselinesFor(state, earlier, history);
    const [previous, ...older] = baselines;
    if (!previous) return findLoss(state, [], history, now);

    const eve = mayBeEcho(previous, history)
      ? undefined
      : await this.timeline.usingEve({ from: previous.at, to: state.at }, (moment) =>
          compare([{ ...moment, id: '', order: previous.order, isBackup: false }]),
        );
    const recent = eve ?? [];
    const [step] = isCompared(previous, memory) ? await compare([previous]) : [];
    if (!step) return findLoss(state, [...recent, ...(await compare(baselines))], history, now);
    const { trends, toSearch } = addStep(state, step.drops, history.trends);
    const day = toSearch.length > 0 ? await compare(older, toSearch) : [];
    return findLoss(state, [...recent, step, ...day], { ...history, trends }, now, toSearch);
  }

  /** Makes a snapshot of each last good state that only the timeline has. */
  private async withSnapshots(loss: Loss): Promise<Loss> {
    const ids = new Map<number, string | undefined>();
    for (const { id, at } of loss.findings.map(({ lastGood }) => lastGood))
      if (!ids.has(at)) ids.set(at, id ?? (await this.timeline.keep(at)));
    const findings = loss.findings.map((finding) => ({
      ...finding,
      lastGood: { ...finding.lastGood, id: ids.get(finding.lastGood.at) },
    }));
    return { ...loss, findings };
  }

  private async revise(loss: Loss, state: StoredState): Promise<Loss> {
    const open = cameAfter(state, loss) ? openFindings(loss) : [];
    const measured = await this.measure(
      state,
      open.map((finding) => ({ id: finding.lastGood.id, subjects: [subjectOf(finding)] })),
    );
    const findings = loss.findings.map((finding) => {
      const drops = measured[open.indexOf(finding)];
      return drops ? revised(finding, drops) : finding;
    });
    return { ...loss, findings };
  }

  /** @param wanted Each is a folder, or else the id of a snapshot. One that is gone gets no answer. */
  private async measure(
    state: StoredState,
    wanted: (Partial<Baseline> & { id?: string })[],
  ): Promise<(Drop[] | undefined)[]> {
    const { cell, catalogue, workers } = this.context;
    const baselines = wanted.map(({ id = '', folder: given, subjects }): Baseline | undefined => {
      const entry = catalogue.table.get(id);
      const folder = given ?? (entry && catalogue.folderOf(entry));
      return folder === undefined ? undefined : { folder, subjects };
    });
    const found = baselines.filter((baseline) => baseline !== undefined);
    if (found.length === 0) return [];
    const run = workers.tasks<typeof SnapshotTasks>('engine/snapshots/tasks.js');
    const drops = await run('measureDrops', cell, state.folder, found);
    return baselines.map((baseline) => baseline && drops[found.indexOf(baseline)]);
  }

  /** The state from before may be on this disk only, so the off-site schedules run at once. */
  private async announce({ findings }: Loss): Promise<void> {
    const { jobs, log } = this.context;
    log.warn(`Sudden loss: ${describeDrops(findings)}.`);
    const isOffsite = (job: string) =>
      job === BUNDLE_JOBS.push || job.startsWith(vaultJobName('push', ''));
    for (const name of jobs.names().filter(isOffsite)) await jobs.hasten(name);
  }

  private async describe(loss: Loss, now: number): Promise<string> {
    const { cell, catalogue } = this.context;
    const [good] = openFindings(loss)
      .map(({ lastGood }) => lastGood)
      .sort((a, b) => a.at - b.at);
    const holds = lossHolds([loss], now);
    const chains = (await this.timeline.chains()).filter((chain) => isHeld(chain, holds, now));
    const copies = catalogue.table.all().map(toCopy);
    const copy =
      good && (copies.find((one) => one.id === good.id && isGood(one)) ?? heldCopy(copies, good));
    const wayBack: WayBack | undefined =
      good && !good.id && chainAt(chains, good.at)
        ? good
        : copy && { at: copy.createdAt, snapshotId: copy.id };
    return describeLoss(loss, { wayBack, hasMoments: chains.length > 0, dataDir: cell.root });
  }

  /** All states, oldest first, and those among them that have yet to be compared. */
  private async backlog(): Promise<{ states: StoredState[]; pending: StoredState[] }> {
    const { catalogue } = this.context;
    const states: StoredState[] = goodBackups(catalogue.table.all().map(toCopy))
      .reverse()
      .map(({ id, createdAt, sequence, entry }) => {
        return {
          id,
          at: createdAt,
          order: sequence,
          isBackup: true,
          folder: catalogue.folderOf(entry),
        };
      });
    const sequences = new Map<string, number | undefined>();
    for (const { name, spans, baseFolder } of await this.timeline.chains()) {
      const at = spans[0]?.from;
      const next = this.baseSequences.get(baseFolder) ?? (await sequenceOf(baseFolder));
      sequences.set(baseFolder, next);
      if (at !== undefined && next !== undefined)
        states.push({ id: name, at, order: next - 0.5, isBackup: false, folder: baseFolder });
    }
    this.baseSequences = sequences;
    states.sort((a, b) => a.order - b.order);
    const memory = this.memory();
    return { states, pending: states.filter((state) => !isCompared(state, memory)) };
  }

  private exclusively<T>(work: () => Promise<T>): Promise<T> {
    return this.turn.runExclusive(async () => {
      const release = await lossesLock(this.context.cell).acquire();
      return work().finally(release);
    });
  }

  private memory(): Memory {
    return this.load(MEMORY, memorySchema) ?? NO_MEMORY;
  }

  private excuses(): Excuse[] {
    return this.load(EXCUSES, excusesSchema) ?? [];
  }

  private load<T>(name: string, schema: z.ZodType<T>): T | undefined {
    const text = unless(['ENOENT'], () =>
      readFileSync(join(this.context.cell.state, name), 'utf8'),
    );
    return schema.safeParse(parseJson(text ?? '')).data;
  }

  private async save(name: string, value: unknown): Promise<void> {
    await makeDirectory(this.context.cell.state, 0o700);
    await writeJsonDurably(join(this.context.cell.state, name), value);
  }

  /** A record that is garbled may have held anything, so nothing is pruned until someone has looked. */
  private async losses(): Promise<Loss[]> {
    const text = await readFile(this.ledger, 'utf8').catch(ignoring('ENOENT', 'ENOTDIR'));
    const losses = z.array(lossSchema).safeParse(parseJson(text ?? '[]')).data;
    if (losses) return losses;
    throw new CodedError(
      'failed',
      RECORD_DAMAGED,
      `The record of sudden losses is damaged, so nothing is pruned. Pin the snapshots that you need, and run: ${commandText(['acknowledge-loss'], this.context.cell.root)}`,
    );
  }

  private async record(before: Loss[], after: Loss[]): Promise<void> {
    const current = currentLosses(after, this.context.clock.now());
    if (JSON.stringify(current) !== JSON.stringify(before))
      await writeJsonDurably(this.ledger, current);
  }
}

/** Gives undefined for a base that cannot be read, which the timeline's own check reports. */
async function sequenceOf(baseFolder: string): Promise<number | undefined> {
  const { manifest } = (await openSnapshot(baseFolder).catch(() => undefined)) ?? {};
  return manifest && isOwnFormat(manifest) ? manifest.provenance?.sequence : undefined;
}

function replacedBy({ files, tables }: RestoredItems, databases: string[]) {
  const gone: Record<string, number> = {};
  for (const { name, removed, changed } of tables) {
    gone[subjectOf({ kind: 'rows', name })] = removed;
    gone[subjectOf({ kind: 'values', name })] = changed;
  }
  for (const path of [...files.changed, ...files.removed]) {
    const subject = subjectOf({ kind: 'files', name: topDirectoryOf(path) });
    gone[subject] = (gone[subject] ?? 0) + 1;
    // A restore replaces a database as a file, and does not count its rows.
    if (databases.includes(path))
      gone[subjectOf({ kind: 'database', name: path })] = Number.MAX_SAFE_INTEGER;
  }
  return gone;
}
