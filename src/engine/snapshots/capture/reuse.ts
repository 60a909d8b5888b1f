import { forEachLimited } from '../../base/concurrency.js';
import { isDatabaseFile } from '../../base/sqlite/side-files.js';
import { steps, STEPS_IN_FLIGHT } from '../../base/workers/steps.js';
import type { Entry } from '../../base/archive/entry.js';
import {
  type ArchiveParts,
  type Artifact,
  byArchive,
  distinct,
  filesOfPart,
  holdsPieces,
  type Part,
} from '../format/artifacts.js';
import { readPartIndex } from '../format/file-index.js';
import { deadBytes, describePart } from '../format/parts.js';
import { asFault } from '../format/stored-snapshot.js';
import { findingsAmong, mayBeScrubbed } from './app-databases.js';
import { areIntact, type Base, hasBeenDeadTooLong, isDueForReading } from './bases.js';
import { Draft, PartSet } from './draft.js';
import { EarlierFiles } from './earlier-files.js';
import type * as LiveFiles from './live-file.js';
import { isUntouched, isWholePages } from './live-file.js';
import {
  archivesToFold,
  borrowersToFold,
  isLarge,
  LARGE_PART_BYTES,
  type PlannedPart,
  planParts,
} from './pack-part.js';

const step = steps<typeof LiveFiles>('engine/snapshots/capture/live-file.js');

/** An archive is packed anew once more than this share of it is dead. */
const MAX_DEAD_SHARE = 1 / 3;
/** A borrowing part costs two stored files and a place in every manifest, so less is stored again. */
export const MIN_BORROWED_BYTES = 16 * 1024;

export interface ReuseOptions {
  /** Share no archive that holds a dead entry or a former name, and no database, whose free space may hold deleted rows. */
  repack?: boolean;
  /** For these paths no time is believed: the live file is hashed, and its stored copy too. */
  isAtStake?: (path: string) => boolean;
  /** Every live file is hashed, whatever its times say. */
  hashesAll?: boolean;
}

/** A part of an earlier snapshot, and those of its entries that the Cell still has just so. */
interface Match {
  part: Part;
  saved: Entry[];
  kept: Entry[];
}

/** An archive that has lost entries. Whether it is still worth sharing depends on what is borrowed from it. */
interface ChangedArchive {
  archive: Part;
  matches: Match[];
}

/** An archive that is shared already. The first digits of its hashes tell whether to read its indexes again. */
interface SharedArchive {
  parts: ArchiveParts;
  prefixes: Uint32Array;
}

/**
 * Shares what earlier snapshots have stored.
 *
 * An entry whose path and attributes are the same stays in its part. Any other small file may still
 * have the content of a stored member, because it was touched, moved or copied. It then borrows that
 * member: it goes into a further part on the same archive, which has an index of its own. A member is
 * alive while any entry uses it, so an archive is shared or dropped together with all of its parts.
 */
export class Reuse {
  readonly earlier: EarlierFiles;

  /** @param pending The scanned entries that no part holds yet. Reused ones are taken out. */
  constructor(
    private readonly root: string,
    private readonly pending: Map<string, Entry>,
    private readonly draft: Draft,
    private readonly set: PartSet,
    private readonly options: ReuseOptions,
  ) {
    this.earlier = new EarlierFiles(options.isAtStake);
  }

  async from(base: Base): Promise<void> {
    const taken = new Set(this.set.parts.map(({ file }) => file));
    const archives = byArchive(base.parts).filter(([it]) => holdsPieces(it) || !taken.has(it.file));
    const folded = archivesToFold(archives);
    const findings = findingsAmong(base.warnings).filter(({ path }) => this.pending.has(path));
    const changed: ChangedArchive[] = [];
    const shared: SharedArchive[] = [];
    const sizes = new Set<number>();

    await forEachLimited(archives, STEPS_IN_FLIGHT, async (parts) => {
      if (this.pending.size === 0 || folded.has(parts)) return;
      const [archive] = parts;
      const crowded = borrowersToFold(parts);
      const matches: Match[] = [];
      for (const part of parts) matches.push(await this.match(base, part, crowded.has(part)));
      if (archive.holds !== 'file' || holdsPieces(archive)) {
        await this.share(base, { archive, matches });
        return;
      }

      const saved = matches.flatMap((match) => match.saved);
      for (const { size } of saved) sizes.add(size);
      if (matches.some((match) => match.kept.length < match.saved.length))
        changed.push({ archive, matches });
      else if (await this.share(base, { archive, matches }))
        shared.push({ parts, prefixes: Uint32Array.from(saved, prefixOf) });
    });

    await this.borrow(base, changed, shared, sizes);
    this.set.warnings.push(...findings.filter(({ path }) => !this.pending.has(path)));
  }

  /** Lets the pending files borrow from `parts`, which this snapshot has just packed. */
  async fromOwn(own: Base, parts: Part[]): Promise<void> {
    const wanted = await this.hashPending(own, () => true);
    for (const archive of byArchive(parts))
      if (archive[0].holds === 'file' && !holdsPieces(archive[0]))
        await this.borrowFromShared(own, archive, wanted);
  }

  private async borrow(
    base: Base,
    changed: ChangedArchive[],
    shared: SharedArchive[],
    sizes: Set<number>,
  ): Promise<void> {
    const kept = new Set(
      changed.flatMap(({ matches }) => matches.flatMap((it) => it.kept.map(({ path }) => path))),
    );
    const wanted = await this.hashPending(
      base,
      ({ path, size }) => sizes.has(size) && !kept.has(path),
    );

    // Each member that has lost its entry gets one file first. Otherwise one of several equal members
    // would get them all, and the archives of the others would count as dead.
    const heirs = changed.map(({ matches }) =>
      matches.flatMap(({ saved, kept }) => {
        const stays = new Set(kept);
        return saved.flatMap((entry) => (stays.has(entry) ? [] : wanted.take(entry, 1)));
      }),
    );
    for (const { parts, prefixes } of shared)
      if (prefixes.some((prefix) => wanted.prefixes.has(prefix)))
        await this.borrowFromShared(base, parts, wanted);
    await forEachLimited([...changed.entries()], STEPS_IN_FLIGHT, async ([number, archive]) => {
      const copies = archive.matches.flatMap(({ saved }) => saved.flatMap((it) => wanted.take(it)));
      await this.share(base, archive, planBorrowing([...(heirs[number] ?? []), ...copies]));
    });
  }

  private async borrowFromShared(base: Base, parts: ArchiveParts, wanted: WantedContent) {
    const [archive] = parts;
    const saved = parts.flatMap((part) => readableIndex(base, part));
    const planned = planBorrowing(saved.flatMap((entry) => wanted.take(entry)));
    const entries = planned.flatMap((part) => part.entries);
    if (this.isAtStake(entries) && !(await this.isIntact(base, [archive], entries))) return;
    this.addBorrowing(archive, planned);
  }

  private async hashPending(base: Base, mayBeStored: (entry: Entry) => boolean) {
    const wanted = new WantedContent(base);
    const files: Entry[] = [];
    for (const entry of this.pending.values())
      if (entry.size > 0 && !isLarge(entry) && mayBeStored(entry) && !this.needsScrubbing(entry))
        files.push(entry);
    await forEachLimited(planParts(files), STEPS_IN_FLIGHT, async ({ entries }) => {
      const hashes = await this.hash(entries);
      entries.forEach((entry, position) => wanted.add(entry, hashes[position]));
    });
    return wanted;
  }

  private hash(entries: Entry[]): Promise<(string | undefined)[]> {
    const paths = entries.map(({ path }) => path);
    return step('hashLiveFiles', this.root, paths, this.draft.progress.handle);
  }

  /** @param isFolded Its entries are to borrow anew, together with those of other small parts. */
  private async match(base: Base, part: Part, isFolded: boolean): Promise<Match> {
    const saved = readableIndex(base, part);
    const log = part.database?.log;
    if (isFolded || (log && !this.mayKeepDead(log.deadSince))) return { part, saved, kept: [] };
    const alike = saved.filter(
      (entry) => sameAttributes(entry, this.pending.get(entry.path)) && !this.needsScrubbing(entry),
    );
    return { part, saved, kept: await this.withSameContent(base, alike) };
  }

  /** Takes over an archive with what is kept of its parts, unless it is wasteful or damaged. */
  private async share(
    base: Base,
    { archive, matches }: ChangedArchive,
    borrowing: PlannedPart[] = [],
  ): Promise<boolean> {
    const used = matches.filter(({ kept }) => kept.length > 0);
    const live = [...used.flatMap(({ kept }) => kept), ...borrowing.flatMap((it) => it.entries)];
    const since = matches.find(({ part }) => part.deadSince)?.part.deadSince;
    if (holdsPieces(archive)) {
      // Its pieces serve the files that have changed, too.
      const saved = matches.flatMap((match) => match.saved);
      if (!(await this.isIntact(base, filesOfPart(archive), saved))) return false;
      this.earlier.note(base, archive, saved);
    } else {
      const own = used.flatMap(({ part, kept }) => (part.borrowed ? [] : kept));
      const allowed = this.mayKeepDead(since) ? archive.sizeBytes * MAX_DEAD_SHARE : 0;
      if (live.length === 0 || deadBytes(archive, this.options.repack ? own : live) > allowed)
        return false;
      const files = distinct([archive, ...used.flatMap(({ part }) => filesOfPart(part))]);
      if (!(await this.isIntact(base, files, live))) return false;
    }

    const hasDead = deadBytes(archive, live) > 0;
    const deadSince = hasDead ? (since ?? this.draft.time.toISOString()) : undefined;
    for (const match of used)
      await this.keep(base, { ...match, part: { ...match.part, deadSince } });
    if (used.length === 0 && borrowing.length > 0) await this.draft.share(base.folder, [archive]);
    this.addBorrowing(archive, borrowing, deadSince);
    return true;
  }

  private async keep(base: Base, { part, saved, kept }: Match): Promise<void> {
    let amended = kept.length < saved.length;
    for (const entry of kept) {
      const { signature, sameAs } = this.pending.get(entry.path) ?? {};
      this.pending.delete(entry.path);
      if (entry.signature === signature && entry.sameAs === sameAs) continue;
      Object.assign(entry, { signature, sameAs });
      amended = true;
    }
    await this.set[amended ? 'shareAmended' : 'share'](base.folder, part, kept);
  }

  private addBorrowing(archive: Artifact, planned: PlannedPart[], deadSince?: string): void {
    for (const { entries, ...kind } of planned) {
      for (const { path } of entries) this.pending.delete(path);
      const part = describePart(this.draft.folder, kind, archive, entries, 'borrowed');
      this.set.add({ ...part, deadSince }, entries);
    }
  }

  private needsScrubbing({ path, size }: Entry): boolean {
    if (!this.options.repack || !isWholePages(size)) return false;
    return mayBeScrubbed(path) && isDatabaseFile(`${this.root}/${path}`);
  }

  private mayKeepDead(since: string | undefined): boolean {
    return !this.options.repack && !hasBeenDeadTooLong(since, this.draft.time);
  }

  /** A file that differs only in its signature, as after a restore, is hashed: that is far cheaper than packing. */
  private async withSameContent(base: Base, entries: Entry[]): Promise<Entry[]> {
    const doubtful = entries.filter((saved) => {
      if (saved.sha256 === undefined) return false;
      if (this.options.hashesAll) return true;
      const live = this.pending.get(saved.path);
      return (
        !(live && isUntouched(saved, live)) ||
        isDueForReading(saved.sha256, base, this.draft.time) ||
        this.options.isAtStake?.(saved.path)
      );
    });
    if (doubtful.length === 0) return entries;
    // One that is too long for a step counts as changed. It keeps its pieces if it is not.
    const short = doubtful.filter(({ size }) => size <= LARGE_PART_BYTES);
    const hashes = await this.hash(short);
    const found = new Map(short.map(({ path }, position) => [path, hashes[position]]));
    const changed = new Set(doubtful.filter(({ path, sha256 }) => found.get(path) !== sha256));
    return entries.filter((entry) => !changed.has(entry));
  }

  private isAtStake(entries: Entry[]): boolean {
    return entries.some(({ path }) => this.options.isAtStake?.(path));
  }

  /** @param entries What `files` are to hold. */
  private isIntact(base: Base, files: Artifact[], entries: Entry[]): Promise<boolean> {
    return areIntact(base, files, this.draft.time, this.isAtStake(entries));
  }
}

/** Live files that no part holds yet, by their content. */
class WantedContent {
  readonly prefixes = new Set<number>();
  private readonly files = new Map<string, Entry[]>();
  /** A copy of a database that has a warning is packed, so that it gets the warning too. */
  private readonly withheld: Set<string>;

  constructor({ warnings }: Base) {
    this.withheld = new Set(findingsAmong(warnings).map(({ path }) => path));
  }

  add(live: Entry, sha256: string | undefined): void {
    if (sha256 === undefined) return;
    const key = `${live.size}:${sha256}`;
    if (!this.files.get(key)?.push(live)) this.files.set(key, [live]);
    this.prefixes.add(prefixOf({ sha256 }));
  }

  /** Takes out files with the content of `stored`, as entries that borrow its member. */
  take({ path, size, sha256, offset, length }: Entry, limit = Infinity): Entry[] {
    if (this.withheld.has(path)) return [];
    const files = this.files.get(`${size}:${sha256 ?? ''}`)?.splice(-limit) ?? [];
    return files.map((live) => ({ ...live, sha256, offset, length }));
  }
}

function prefixOf({ sha256 = '0' }: Pick<Entry, 'sha256'>): number {
  return parseInt(sha256.slice(0, 8), 16);
}

/** The parts that are worth making of entries that borrow from one archive. */
function planBorrowing(entries: Entry[]): PlannedPart[] {
  const sorted = entries.sort((a, b) => (a.path < b.path ? -1 : 1));
  return planParts(sorted, LARGE_PART_BYTES).filter(
    (part) => part.entries.reduce((sum, { length = 0 }) => sum + length, 0) >= MIN_BORROWED_BYTES,
  );
}

function readableIndex({ folder }: Base, part: Part): Entry[] {
  try {
    return readPartIndex(folder, part);
  } catch (error) {
    asFault(error);
    return [];
  }
}

function sameAttributes(a: Entry, b: Entry | undefined): boolean {
  return (
    a.type === b?.type &&
    // A database is saved with its log moved in, which can give it another size.
    (a.size === b.size || isUntouched(a, b)) &&
    a.mode === b.mode &&
    a.mtimeUs === b.mtimeUs &&
    a.target === b.target
  );
}
