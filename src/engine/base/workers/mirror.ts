/// <reference lib="es2024.sharedmemory" />
import { types } from 'node:util';

// Threads share memory, and processes cannot. A task's progress and its stop signal are a few shared
// words, so the worker process gets a copy of them, and each side sends the other what it changes.

/** Anything larger is bulk data, which is shared so that it need not be copied. */
const MAX_MIRRORED_BYTES = 256;
/** Shared memory is an argument or a field of one, and is not looked for in every entry of a plan. */
const MAX_DEPTH = 4;
const POLL_MS = 50;

/** Pairs of a word's index and its new value. */
export type WordChanges = [number, number][];

/** What a message holds in place of shared memory, or of an `Int32Array` over all of it. */
export interface MirrorReference {
  mirror: number;
  words: Int32Array;
  isView: boolean;
}

/** One side's copy. A change is sent within 50 ms, and at once if its first word is notified. */
export class Mirror {
  private readonly words: Int32Array<SharedArrayBuffer>;
  /** The words as the other side has them. */
  readonly sent: Int32Array;
  private isOpen = true;

  constructor(
    readonly memory: SharedArrayBuffer,
    private readonly send: (changes: WordChanges) => void,
  ) {
    this.words = new Int32Array(memory);
    this.sent = Int32Array.from(this.words);
    void this.watch();
  }

  flush(): void {
    const changes = [...this.sent.keys()]
      .map((index): [number, number] => [index, Atomics.load(this.words, index)])
      .filter(([index, value]) => value !== this.sent[index]);
    for (const [index, value] of changes) this.sent[index] = value;
    if (changes.length > 0) this.send(changes);
  }

  apply(changes: WordChanges): void {
    for (const [index, value] of changes)
      this.sent[index] = Atomics.store(this.words, index, value);
    if (changes[0]?.[0] === 0) Atomics.notify(this.words, 0);
  }

  /** It notifies nobody, since others may wait on the same word for a real change. */
  close(): void {
    this.isOpen = false;
  }

  private async watch(): Promise<void> {
    for (;;) {
      await Atomics.waitAsync(this.words, 0, this.sent[0] ?? 0, POLL_MS).value;
      if (!this.isOpen) return;
      this.flush();
    }
  }
}

/** False if the arguments share more with the caller than can be mirrored. */
export function canLeaveProcess(args: unknown[]): boolean {
  let can = true;
  replaceIn(args, (value) => {
    const memory = sharedMemoryOf(value);
    const isWords =
      value === memory || (types.isInt32Array(value) && value.byteLength === memory?.byteLength);
    if (memory) can &&= isWords && memory.byteLength <= MAX_MIRRORED_BYTES;
  });
  return can;
}

/** Makes arguments fit for a message. */
export function withReferences(
  args: unknown[],
  mirrorOf: (memory: SharedArrayBuffer) => Omit<MirrorReference, 'isView'>,
): unknown[] {
  return replaceIn(args, (value): MirrorReference | undefined => {
    const memory = sharedMemoryOf(value);
    return memory && { ...mirrorOf(memory), isView: value !== memory };
  });
}

/** Undoes `withReferences` in the other process. */
export function withSharedMemory(
  args: unknown[],
  memoryOf: (reference: MirrorReference) => SharedArrayBuffer,
): unknown[] {
  return replaceIn(args, (value) => {
    if (!('mirror' in value && 'words' in value && types.isInt32Array(value.words)))
      return undefined;
    const reference = value as MirrorReference;
    return reference.isView ? new Int32Array(memoryOf(reference)) : memoryOf(reference);
  });
}

function sharedMemoryOf(value: object): SharedArrayBuffer | undefined {
  const memory = ArrayBuffer.isView(value) ? value.buffer : value;
  return types.isSharedArrayBuffer(memory) ? memory : undefined;
}

/** Copies only the arrays and objects in which something is replaced. */
function replaceIn<T>(value: T, replace: (value: object) => unknown, depth = MAX_DEPTH): T {
  if (typeof value !== 'object' || value === null) return value;
  const replaced = replace(value);
  if (replaced !== undefined) return replaced as T;
  if (depth === 0 || ArrayBuffer.isView(value)) return value;
  const items = Array.isArray(value) ? value.entries() : Object.entries(value);
  let copy: object | undefined;
  for (const [key, item] of items) {
    const next: unknown = replaceIn(item, replace, depth - 1);
    if (!Object.is(next, item))
      Reflect.set((copy ??= Array.isArray(value) ? value.slice() : { ...value }), key, next);
  }
  return (copy ?? value) as T;
}
