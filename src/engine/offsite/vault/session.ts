import { mkdir } from 'node:fs/promises';
import { buffer } from 'node:stream/consumers';
import type { Address } from '../../base/address.js';
import { type Clock, SYSTEM_CLOCK } from '../../base/clock.js';
import { removeTree } from '../../base/io/durable.js';
import { Progress } from '../../base/progress.js';
import type { TaskRunner, WorkerPool } from '../../base/workers/worker-pool.js';
import type { StoredObject } from '../destinations/backend.js';
import { type Destination, type PutOptions, withDestination } from '../destinations/destination.js';
import type { VaultKey } from './key.js';
import type { PointCache } from './point-cache.js';
import type * as SnapshotFiles from './snapshot-files.js';
import type * as Tasks from './tasks.js';

export type VaultTasks = TaskRunner<typeof Tasks>;

export const vaultTasks = (workers: WorkerPool): VaultTasks =>
  workers.tasks('engine/offsite/vault/tasks.js');

export const fileTasks = ({ workers }: Session) =>
  workers.tasks<typeof SnapshotFiles>('engine/offsite/vault/snapshot-files.js');

/** How many small requests are under way at once. */
export const REQUESTS_IN_FLIGHT = 12;

/** A vault, and what the one who uses it knows. Away from its Cell, that is the address alone. */
export interface Vault {
  address: Address;
  name?: string;
  key?: VaultKey;
  /** What it is known to hold. Without that, it is not mounted or was emptied. */
  holds?: 'points' | 'marker';
  uploadBytesPerSecond?: number;
}

/** One operation's connection to a vault. It runs on the event loop, and leaves the computing to `run`. */
export interface Session extends Vault {
  destination: Destination;
  workers: WorkerPool;
  clock: Clock;
  run: VaultTasks;
  progress: Progress;
  traffic: { uploadedBytes: number; downloadedBytes: number };
  pointCache?: PointCache;
  /** Hides the points and the moments that it refuses. */
  isTrusted?: (object: StoredObject) => boolean;
}

/** With `progress` it is long work, which rides out an outage. Without, it fails quickly. */
export function withSession<T>(
  vault: Vault,
  {
    workers,
    clock = SYSTEM_CLOCK,
    progress,
    signal,
  }: { workers: WorkerPool; clock?: Clock; progress?: Progress; signal?: AbortSignal },
  work: (session: Session) => Promise<T>,
): Promise<T> {
  const session = {
    ...vault,
    workers,
    clock,
    run: vaultTasks(workers),
    progress: progress ?? new Progress(),
    traffic: { uploadedBytes: 0, downloadedBytes: 0 },
  };
  return withDestination(vault.address, (destination) => work({ ...session, destination }), {
    signal: progress?.signal ?? signal,
    isTransfer: progress !== undefined,
    uploadBytesPerSecond: vault.uploadBytesPerSecond,
    clock,
  });
}

/** Every name in a vault follows from the content, so one that is taken needs nothing more. */
export async function add(
  session: Session,
  name: string,
  bytes: Uint8Array,
  options?: Pick<PutOptions, 'md5' | 'onSent'>,
) {
  await session.destination.put(name, bytes, { ...options, ifAbsent: true, isNew: true });
  session.traffic.uploadedBytes += bytes.length;
}

/** The first `maxBytes` of an object, or undefined if it is gone. */
export async function readSmall(session: Session, name: string, maxBytes: number) {
  const download = await session.destination.read(name);
  if (!download) return undefined;
  const bytes = await buffer(upTo(maxBytes, download.content));
  session.traffic.downloadedBytes += bytes.length;
  return bytes;
}

export async function* upTo(maxBytes: number, content: AsyncIterable<Buffer>) {
  let room = maxBytes;
  for await (const piece of content) {
    yield piece.subarray(0, room);
    if ((room -= piece.length) < 0) return;
  }
}

/** Gives `work` a private folder for what it decrypts. What a killed run left there goes first. */
export async function withScratch<T>(
  folder: string,
  work: (folder: string) => Promise<T>,
): Promise<T> {
  await removeTree(folder);
  await mkdir(folder, 0o700);
  try {
    return await work(folder);
  } finally {
    await removeTree(folder);
  }
}
