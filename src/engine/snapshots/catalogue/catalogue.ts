import { readdir, rename, rmdir } from 'node:fs/promises';
import { join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { Mutex } from 'async-mutex';
import type { CellLayout } from '../../base/cell-layout.js';
import { allFinished } from '../../base/concurrency.js';
import { describeError, ignoring } from '../../base/errors.js';
import { listDirectory, removeTree, syncPath } from '../../base/io/durable.js';
import { pathExists } from '../../base/io/paths.js';
import type { Log } from '../../base/log.js';
import { newestGood } from '../../policy/copies.js';
import { idInFolderName } from '../format/folders.js';
import type { Adoption } from './adoption.js';
import type { EntryTable } from './entry-table.js';
import { type Entry, toCopy } from './entry.js';
import {
  type Inspection,
  inspectSnapshot,
  ManifestCache,
  mayHaveChanged,
} from './inspect-folder.js';

/** So many of the newest snapshots have every file looked at each time, however many there are. */
const ALWAYS_INSPECTED = 10;

/** Finds snapshots. The folders are the truth, so each answer first takes in what has become of them. */
export class Catalogue {
  private readonly turn = new Mutex();
  private readonly manifests = new ManifestCache();

  constructor(
    private readonly cell: CellLayout,
    readonly table: EntryTable,
    private readonly adoption: Adoption,
    private readonly log: Log,
  ) {}

  folderOf({ name }: Pick<Entry, 'name'>): string {
    return join(this.cell.snapshots, name);
  }

  /**
   * Newest first.
   * @param look At `newest`, older snapshots are taken to be as they were last seen.
   */
  entries(look: 'newest' | 'all' = 'all'): Promise<Entry[]> {
    return this.turn.runExclusive(async () => {
      const removing = await this.takeInFolders();
      const listed = () => this.table.all().filter(({ id }) => !removing.has(id));
      const completed = listed().filter(({ status }) => status === 'completed');
      const newest = completed.slice(0, ALWAYS_INSPECTED);
      const changed = (entry: Entry) =>
        !entry.seen || (look === 'all' && mayHaveChanged(this.folderOf(entry), entry.seen));
      const due = new Set([...newest, ...completed.slice(newest.length).filter(changed)]);
      for (const entry of due) await this.observe(entry);

      // Whatever lies above it, the copy that all rests on is not taken on trust.
      const inspected = new Set([...due].map(({ id }) => id));
      for (let good; (good = newestGood(listed().map(toCopy))) && !inspected.has(good.id);) {
        inspected.add(good.id);
        await this.observe(good.entry);
      }
      this.manifests.keepOnly(new Set(newest.map((entry) => this.folderOf(entry))));
      return listed();
    });
  }

  /** Newest first, each as it was last seen. Only folders that have come or gone are noticed. */
  entriesAsSeen(): Promise<Entry[]> {
    return this.turn.runExclusive(async () => {
      const removing = await this.takeInFolders();
      return this.table.all().filter(({ id }) => !removing.has(id));
    });
  }

  /** One snapshot, with each of its files looked at. */
  entry(id: string): Promise<Entry | undefined> {
    return this.turn.runExclusive(async () => {
      if ((await this.takeInFolders()).has(id)) return undefined;
      const entry = this.table.get(id);
      if (entry?.status === 'completed') await this.observe(entry);
      return this.table.get(id);
    });
  }

  /** The completed snapshots that hold a file with one of these identities. */
  async holdersOf(identities: string[]): Promise<Entry[]> {
    const holders = [];
    for (const entry of this.table.all().filter(({ status }) => status === 'completed')) {
      const { sizes } = await inspectSnapshot(this.folderOf(entry));
      if (identities.some((identity) => sizes.has(identity))) holders.push(entry);
    }
    return holders;
  }

  /** The caller holds the snapshot's lease alone. */
  async remove({ id, name }: Entry): Promise<void> {
    await this.turn.runExclusive(async () => {
      await beginRemoval(this.cell.snapshots, name, id);
      await this.table.remove(id);
    });
    await this.finishRemoval(id);
    if (!idInFolderName(name)) await this.adoption.leaveRelayTable([id]);
  }

  /** Frees the disk of removals that were cut short. One that fails keeps no other from finishing. */
  async finishRemovals(): Promise<void> {
    const ids = removalsAmong(await listDirectory(this.cell.snapshots));
    await allFinished(ids.map((id) => this.finishRemoval(id)));
  }

  /** Takes over what an earlier release listed in Relay's table. The caller holds the snapshot lock. */
  takeOverRows(): Promise<void> {
    return this.turn.runExclusive(() => this.adoption.takeOverRows(() => this.takeInFolders()));
  }

  private finishRemoval(id: string): Promise<void> {
    return finishRemoval(this.cell.snapshots, id, async () => {
      const again = this.table.get(id);
      // It may have been imported anew since.
      return (again && pathExists(this.folderOf(again))) || this.table.remove(id);
    });
  }

  /** Lists new folders, and forgets what is not ours to miss. Resolves with the ids being removed. */
  private async takeInFolders(): Promise<Set<string>> {
    const found = await readdir(this.cell.snapshots, { withFileTypes: true }).catch(
      ignoring('ENOENT'),
    );
    const names = (found ?? []).filter((item) => item.isDirectory()).map(({ name }) => name);
    const unlisted = new Set(names.filter((name) => !name.startsWith('.')));
    const removing = new Set(removalsAmong(names));
    for (const { id, name, status, contents } of this.table.all()) {
      if (status === 'completed' && contents && unlisted.delete(name)) removing.delete(id);
      // Relay removes its own, and a Cell may be copied without its snapshots.
      else if (!found || (!unlisted.has(name) && !idInFolderName(name)))
        await this.table.remove(id);
    }
    await this.adoption.adopt([...unlisted], (name, error) =>
      this.log.warn(`${name} was not listed: ${describeError(error)}`),
    );
    return removing;
  }

  private async observe(entry: Entry): Promise<void> {
    const { sizes, ...seen }: Inspection = await inspectSnapshot(this.folderOf(entry), (folder) =>
      this.manifests.open(folder),
    );
    if (isDeepStrictEqual(seen, entry.seen)) return;
    const sameFiles = seen.fingerprint === entry.seen?.fingerprint;
    await this.table.noteSeen(entry.id, seen, sameFiles ? undefined : sizes);
  }
}

// A snapshot is removed by one rename, which needs no room. Its folder keeps that name until its row
// has gone too, so that neither a crash nor a full disk lets it pass for a lost backup.

const PREFIX = '.removed-';

const markerOf = (snapshots: string, id: string) =>
  join(snapshots, PREFIX + encodeURIComponent(id));

/** The ids whose removal has begun, from the names in the folder of snapshots. */
function removalsAmong(names: string[]): string[] {
  return names
    .filter((name) => /^\.removed-[\w-]+$/.test(name))
    .map((name) => name.slice(PREFIX.length));
}

async function beginRemoval(snapshots: string, name: string, id: string): Promise<void> {
  await removeTree(markerOf(snapshots, id));
  await rename(join(snapshots, name), markerOf(snapshots, id)).catch(ignoring('ENOENT'));
  await syncPath(snapshots).catch(ignoring('ENOENT'));
}

/** @param removeRow Runs once there is room, and resolves with whether it is durable. */
async function finishRemoval(
  snapshots: string,
  id: string,
  removeRow: () => Promise<boolean>,
): Promise<void> {
  const marker = markerOf(snapshots, id);
  for (const name of await listDirectory(marker)) await removeTree(join(marker, name));
  if (await removeRow()) await rmdir(marker).catch(ignoring('ENOENT'));
}
