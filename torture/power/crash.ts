import type { Random } from '../rig/random.js';
import { Disk, type Inode } from './disk.js';
import type { Step, Trace } from './trace.js';

const SECTOR_BYTES = 512;
const PAGE_BYTES = 4096;

type Fate = 'kept' | 'lost' | 'torn' | 'cut short';
type Loses = (step: Step, random: Random, isLast: boolean) => Fate;

/** What a power cut does to a step that no flush has covered. */
const POWER_LOSSES = {
  'all that was not flushed': () => 'lost',
  'data, but not names': ({ changesName }) => (changesName ? 'kept' : 'lost'),
  'names, but not data': ({ changesName }) => (changesName ? 'lost' : 'kept'),
  'some, out of order and torn': (_step, random) => random.pick(['kept', 'kept', 'lost', 'torn']),
} satisfies Record<string, Loses>;

/** The kernel outlives a kill, and keeps all that it was given. It may end a write between two pages. */
const KILL_LOSSES = {
  nothing: () => 'kept',
  'the end of the last write': (step, _random, isLast) =>
    isLast && step.write ? 'cut short' : 'kept',
} satisfies Record<string, Loses>;

const LOSSES = { ...POWER_LOSSES, ...KILL_LOSSES };
export type Loss = keyof typeof LOSSES;

export const LOSSES_OF = {
  'power cut': Object.keys(POWER_LOSSES) as Loss[],
  kill: Object.keys(KILL_LOSSES) as Loss[],
};

/** The disk that a crash at `time` may leave. */
export function diskAfterCut(trace: Trace, time: number, loss: Loss, random: Random): Disk {
  const flushedUpTo = new Map<Inode | undefined, number>();
  for (const { inode, covers } of trace.flushes.filter((flush) => flush.time <= time))
    flushedUpTo.set(inode, Math.max(covers, flushedUpTo.get(inode) ?? 0));
  const isDurable = ({ owner, offset }: Step) =>
    [owner, undefined].some((inode) => offset <= (flushedUpTo.get(inode) ?? 0));

  const steps = trace.steps.filter((step) => step.time <= time);
  const fates = new Map<Step, Fate>();
  for (const step of steps.toReversed()) {
    const isLast = step === steps.at(-1);
    const fate = fates.get(step) ?? (isDurable(step) ? 'kept' : LOSSES[loss](step, random, isLast));
    fates.set(step, fate);
    if (fate === 'kept') for (const earlier of step.needs) fates.set(earlier, 'kept');
  }

  const disk = new Disk(trace.root);
  for (const step of steps) {
    if (fates.get(step) === 'kept') step.apply(disk);
    else if (fates.get(step) === 'torn') tear(step, disk, random);
    else if (fates.get(step) === 'cut short') cutShort(step, disk, random);
  }
  return disk;
}

/** The disk with no step lost. */
export function diskAtEnd({ root, steps }: Trace): Disk {
  const disk = new Disk(root);
  for (const step of steps) step.apply(disk);
  return disk;
}

/** Only one run of the write's sectors arrives. */
function tear({ owner, write }: Step, disk: Disk, random: Random): void {
  if (!write) return;
  const { data, position } = write;
  const boundary = () => {
    const sector = Math.round((position + random.int(0, data.length)) / SECTOR_BYTES);
    return Math.min(Math.max(sector * SECTOR_BYTES - position, 0), data.length);
  };
  const [from = 0, to = 0] = [boundary(), boundary()].sort((a, b) => a - b);
  disk.write(owner, data.subarray(from, to), position + from);
}

function cutShort({ owner, write }: Step, disk: Disk, random: Random): void {
  if (!write) return;
  const { data, position } = write;
  const end = Math.ceil((position + random.int(1, data.length || 1)) / PAGE_BYTES) * PAGE_BYTES;
  disk.write(owner, data.subarray(0, end - position), position);
}
