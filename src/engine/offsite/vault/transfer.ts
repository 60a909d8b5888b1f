import { availableParallelism } from 'node:os';
import { Semaphore } from 'async-mutex';
import { forEachLimited } from '../../base/concurrency.js';
import { copyToShared } from '../../base/io/blocks.js';
import { MAX_PIECE_BYTES, OVERHEAD_BYTES } from './description.js';
import type { VaultKey } from './key.js';
import { copyName, type ObjectCopy } from './listing.js';
import { add, type Session, upTo } from './session.js';
import type { LocalPiece } from './snapshot-files.js';

/** These are enough that the cores stay busy while requests wait. It also bounds the memory. */
const OBJECTS_IN_FLIGHT = 6;
const MAX_THREADS = 4;

/** What an object has to itself while it is moved. */
export interface Slot {
  memory: SharedArrayBuffer;
  /** Runs a worker's task when a core is free. */
  compute<T>(task: () => Promise<T>): Promise<T>;
}

/** Moves several objects at once, and begins them in their order. */
export async function moveEach<T extends { sizeBytes: number }>(
  items: T[],
  move: (item: T, slot: Slot) => Promise<unknown>,
): Promise<void> {
  const cores = new Semaphore(Math.min(availableParallelism(), MAX_THREADS));
  const largest = items.reduce((most, { sizeBytes }) => Math.max(most, sizeBytes), 0);
  const bytes = Math.min(largest, MAX_PIECE_BYTES) + OVERHEAD_BYTES;
  const spare: SharedArrayBuffer[] = [];
  await forEachLimited(items, OBJECTS_IN_FLIGHT, async (item) => {
    const memory = spare.pop() ?? new SharedArrayBuffer(bytes);
    await move(item, { memory, compute: (task) => cores.runExclusive(task) });
    spare.push(memory);
  });
}

export function sendPieces(session: Session, key: VaultKey, pieces: LocalPiece[]): Promise<void> {
  const { run, progress } = session;
  progress.begin(
    'uploading',
    pieces.reduce((sum, { sizeBytes }) => sum + sizeBytes, 0),
  );
  const withMd5 = session.address.kind !== 'folder';
  // The largest go first, so that none is left to finish alone.
  const ordered = pieces.toSorted((a, b) => b.sizeBytes - a.sizeBytes);
  return moveEach(ordered, async (piece, slot) => {
    const { memory } = slot;
    const stored = await slot.compute(() =>
      run('encryptPiece', piece, key.recipients, memory, { withMd5 }),
    );
    const name = copyName(key, key.objectId(piece.sha256), stored);
    // The total counts the pieces as they are before encryption.
    let left = piece.sizeBytes;
    const onSent = (bytes: number) => {
      progress.advance(Math.min(bytes, left));
      left = Math.max(left - bytes, 0);
    };
    await add(session, name, Buffer.from(memory, 0, stored.sizeBytes), { md5: stored.md5, onSent });
    progress.advance(left);
  });
}

/** Reads a copy into the slot's memory, unchecked. It resolves with undefined if the copy is gone. */
export async function download(session: Session, copy: ObjectCopy, { memory }: Slot) {
  const stored = await session.destination.read(copy.name);
  if (!stored) return undefined;
  const bytes = Buffer.from(memory);
  let length = 0;
  for await (const piece of upTo(bytes.length, stored.content)) {
    length = copyToShared(piece, bytes, length);
    session.progress.advance(piece.length);
  }
  session.traffic.downloadedBytes += length;
  return bytes.subarray(0, length);
}
