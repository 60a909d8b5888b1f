import type { Random } from '../rig/random.js';
import { Disk, type Inode } from './disk.js';
import type { Step, Trace } from './trace.js';

const SECTOR_BYTES = 512;

type Fate = 'kept' | 'lost' | 'torn';

/** What becomes of a step that no flush has covered. */
export const LOSSES = {
  'all that was not flushed': () => 'lost',
  'data, but not names': ({ changesName }) => (changesName ? 'kept' : 'lost'),
  'names, but not data': ({ changesName }) => (changesName ? 'lost' : 'kept'),
  'some, out of order and torn': (_step, random) => random.pick(['kept', 'kept', 'lost', 'torn']),
} satisfies Record<string, (step: Step, random: Random) => Fate>;
export type Loss = keyof typeof LOSSES;

/** The disk that a power cut at `time` may leave. */
export function diskAfterCut(trace: Trace, time: number, loss: Loss, random: Random): Disk {
  const flushedUpTo = new Map<Inode | undefined, number>();
  for (const { inode, covers } of trace.flushes.filter((flush) => flush.time <= time))
    flushedUpTo.set(inode, Math.max(covers, flushedUpTo.get(inode) ?? 0));
  const isDurable = ({ owner, offset }: Step) =>
    [owner, undefined].some((inode) => offset <= (flushedUpTo.get(inode) ?? 0));

  const steps = trace.steps.filter((step) => step.time <= time);
  const fates = new Map<Step, Fate>();
  for (const step of steps.toReversed()) {
    const fate = fates.get(step) ?? (isDurable(step) ? 'kept' : LOSSES[loss](step, random));
    fates.set(step, fate);
    if (fate === 'kept') for (const earlier of step.needs) fates.set(earlier, 'kept');
  }

  const disk = new Disk(trace.root);
  for (const step of steps) {
    if (fates.get(step) === 'kept') step.apply(disk);
    else if (fates.get(step) === 'torn') tear(step, disk, random);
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
