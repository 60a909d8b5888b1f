import type { Random } from './random.js';

type Mutation = (data: Buffer, at: number, random: Random) => Buffer;

const splice = (data: Buffer, at: number, removed: number, inserted: Buffer = Buffer.alloc(0)) =>
  Buffer.concat([data.subarray(0, at), inserted, data.subarray(at + removed)]);
const overwrite = (data: Buffer, at: number, patch: Buffer) =>
  splice(data, at, patch.length, patch).subarray(0, data.length);

const MUTATIONS: Record<string, Mutation> = {
  'a flipped bit': (data, at, random) =>
    overwrite(data, at, Buffer.of(data.readUInt8(at) ^ (1 << random.int(0, 7)))),
  'a cut': (data, at) => data.subarray(0, at),
  'a zeroed sector': (data, at) => overwrite(data, at - (at % 512), Buffer.alloc(512)),
  noise: (data, at, random) => overwrite(data, at, random.bytes(random.int(1, 64))),
  'a huge length': (data, at) => overwrite(data, at, Buffer.alloc(8, 0xff)),
  'lost bytes': (data, at, random) => splice(data, at, random.int(1, 2000)),
  'a repeated block': (data, at) => splice(data, at, 0, data.subarray(at, at + 512)),
  'a tail': (data, _at, random) => Buffer.concat([data, random.bytes(random.int(1, 2000))]),
};

/** The ends of a file hold its headers and checksums, so they get half of the damage. */
function place(length: number, random: Random): number {
  const nearEnd = random.int(0, Math.min(length, 600) - 1);
  return random.oneIn(2) ? random.int(0, length - 1) : random.pick([nearEnd, length - 1 - nearEnd]);
}

/** A copy of `data` that certainly differs from it. */
export function mutate(data: Buffer, random: Random): { damaged: Buffer; how: string } {
  const [name, mutation] = random.pick(Object.entries(MUTATIONS));
  const at = place(data.length, random);
  const damaged = mutation(data, at, random);
  return damaged.equals(data)
    ? mutate(data, random)
    : { damaged, how: `${name} at ${at} of ${data.length}` };
}
