import { basename } from 'node:path';
import { listDirectory } from '../../src/engine/base/io/durable.js';
import type { SnapshotDto } from '../../src/snapshots/snapshot.dto.js';
import { about, departures, type Facts } from './content.js';
import type { Operation } from './operations.js';
import type { Rig } from './rig.js';

/** The completed snapshots, and the bundles that have their final names. */
export interface Backups {
  snapshot: SnapshotDto[];
  bundle: string[];
}

export interface BackupsExpected {
  operation: Operation;
  before: Backups;
  /** The operation has to have added its snapshot or its bundle. */
  succeeded: boolean;
  /** What a snapshot that it took has to hold, and what it may hold. */
  facts: [Facts, Facts?];
  /** The same for the backup that follows a restore while a sudden loss is open. */
  factsAfter?: [Facts, Facts?];
}

export async function listBackups(rig: Rig): Promise<Backups> {
  const listed = await rig.snapshots();
  return {
    snapshot: listed.filter(({ status }) => status === 'completed'),
    bundle: rig.bundleNames(),
  };
}

/** No backup is lost, all are good, and each new one holds the state from which it was taken. */
export async function examineBackups(
  rig: Rig,
  { operation, before, succeeded, facts, factsAfter = facts }: BackupsExpected,
) {
  // The server may add a snapshot at any time, so only a folder that is older than the listing has to be in it.
  const foldersBefore = await listDirectory(rig.cell.snapshots);
  const now = await listBackups(rig);
  const [added, gone] = [without(now, before), without(before, now)];
  const stays = ({ id }: SnapshotDto) => !operation.moves?.includes(id);
  const taken = added.snapshot
    .filter(stays)
    .map((snapshot) => ({ ...snapshot, ...rig.contentOf(snapshot) }));
  const { adds } = operation;
  const faultsOf = (snapshot: (typeof taken)[number]) => {
    // A sudden loss makes a snapshot of an earlier moment, whose rows and files the clients no longer know.
    if (snapshot.momentAt) return snapshot.problems;
    return departures(snapshot, ...(snapshot.label === 'After restore' ? factsAfter : facts));
  };

  const problems = [
    ...taken.flatMap((snapshot) => about(`snapshot ${snapshot.id}`, faultsOf(snapshot))),
    ...[...gone.snapshot.filter(stays).map(({ id }) => id), ...gone.bundle].map(
      (name) => `${name} is lost`,
    ),
    ...(succeeded && adds && added[adds].length === 0 ? [`there is no new ${adds}`] : []),
  ];
  const folders = now.snapshot.map(({ filePath }) => basename(filePath));
  for (const name of await listDirectory(rig.cell.snapshots)) {
    if (foldersBefore.includes(name) && !folders.includes(name) && !name.startsWith('.'))
      problems.push(`the folder ${name} is no completed snapshot`);
  }
  for (const { id } of now.snapshot) {
    const answer = await rig.http.post(`/api/snapshots/${id}/verify`);
    if (!(answer.body as { ok?: boolean }).ok)
      problems.push(`snapshot ${id} does not verify: ${answer.bytes.toString()}`);
  }
  for (const bundleFile of added.bundle) {
    const { status, bytes } = await rig.http.post('/api/recovery/drill', { bundleFile });
    if (status !== 200) problems.push(`${bundleFile} fails its drill: ${bytes.toString()}`);
  }
  return { problems, safety: taken.find(({ purpose }) => purpose === 'safety')?.facts };
}

function without(these: Backups, those: Backups): Backups {
  return {
    snapshot: these.snapshot.filter(({ id }) => !those.snapshot.some((other) => other.id === id)),
    bundle: these.bundle.filter((name) => !those.bundle.includes(name)),
  };
}
