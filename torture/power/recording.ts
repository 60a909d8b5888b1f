import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { listBackups } from '../rig/backups.js';
import { examine, type History } from '../rig/examine.js';
import type { Operation } from '../rig/operations.js';
import type { Random } from '../rig/random.js';
import { type Rig, succeeded } from '../rig/rig.js';
import { compileLibrary } from '../rig/shim.js';
import { Traffic } from '../rig/traffic.js';
import { diskAfterCut, diskAtEnd, type Loss } from './crash.js';
import { Disk, type Inode, readDisk } from './disk.js';
import { parseTrace, type Trace } from './trace.js';

/** What a crash at some time has left on the disk. */
export interface Crash {
  time: number;
  disk: Disk;
  /** How many requests had been answered by then. */
  answers: number;
}

/** One real run of an operation under traffic, from which any number of crashes can be built. */
export class Recording {
  private constructor(
    private readonly rig: Rig,
    readonly trace: Trace,
    private readonly history: History,
  ) {}

  /** Leaves the server dead. */
  static async of(rig: Rig, operation: Operation, random: Random): Promise<Recording> {
    const { facts: before, documents } = rig.content();
    const backups = await listBackups(rig);
    await rig.stop();
    operation.beforeStart?.();
    const inodes = new Map<number, Inode>();
    const root = readDisk(rig.disk, inodes);
    const file = join(rig.directory, 'trace');
    writeFileSync(file, '');
    const recorder = compileLibrary(new URL('recorder.c', import.meta.url), rig.directory);
    await rig.start({ LD_PRELOAD: recorder, TORTURE_TRACE: file });

    const traffic = new Traffic(rig, documents, random);
    await traffic.acknowledgedSince(0);
    const stopServing = () => traffic.stop().then(() => rig.stop());
    if (operation.withoutServer) await stopServing();
    const sentAt = performance.now();
    await succeeded(operation.run());
    const answeredAt = performance.now();
    if (!operation.withoutServer) await traffic.acknowledgedSince(answeredAt).then(stopServing);

    const trace = parseTrace(readFileSync(file), root, inodes);
    assertComplete(trace, rig.disk);
    return new Recording(rig, trace, { operation, before, backups, traffic, sentAt, answeredAt });
  }

  get answeredAt(): number {
    return this.history.answeredAt;
  }

  /** The order of changes matters most where a name changes, a flush ends or an answer is given. */
  pickTime(random: Random): number {
    const { operation, sentAt, answeredAt } = this.history;
    const { worksIn = [''] } = operation;
    const steps = this.trace.steps.filter(({ path }) => worksIn.some((it) => path.startsWith(it)));
    const flushes = this.trace.flushes.filter(({ path }) =>
      worksIn.some((it) => path.includes(`/${it}`)),
    );
    const answers = operation.worksIn ? [answeredAt] : this.answers;
    const timesOf = (events: { time: number }[]) => events.map(({ time }) => time);
    const names = timesOf(steps.filter(({ changesName }) => changesName));
    const times = random.pick([names, names, timesOf(flushes), timesOf(steps), answers]);
    const [from, to] = operation.beforeStart ? [0, sentAt] : [sentAt, answeredAt];
    const within = times.filter((time) => time >= from && time <= to);
    return random.pick(within.length > 0 ? within : times);
  }

  /** @param withoutFlush Flushes of the paths that it matches are taken out. */
  crashAt(time: number, loss: Loss, random: Random, withoutFlush?: RegExp): Crash {
    const flushes = this.trace.flushes.filter(({ path }) => !withoutFlush?.test(path));
    const disk = diskAfterCut({ ...this.trace, flushes }, time, loss, random);
    const answers = this.answers.filter((answeredAt) => answeredAt <= time).length;
    return { time, disk, answers };
  }

  /** Starts the server on what the crash has left, and checks it against what had been answered. */
  async startAfter({ time, disk }: Crash) {
    const { rig, trace, history } = this;
    await rig.stop();
    disk.saveAs(rig.disk);
    const step = trace.steps.findLast((step) => step.time <= time && step.changesName)?.what;
    const answeredAt = history.answeredAt <= time ? history.answeredAt : Infinity;
    try {
      await rig.startWarm();
      await history.operation.finish?.();
      const known = { ...history, answeredAt, traffic: history.traffic.asOf(time) };
      return { step, ...(await examine(rig, known)) };
    } catch (error) {
      await rig.kill();
      return { step, state: 'broken', problems: [String(error)] };
    }
  }

  /** Puts the Cell back as the run left it, and serves it. */
  async resume(): Promise<void> {
    await this.rig.stop();
    diskAtEnd(this.trace).saveAs(this.rig.disk);
    await this.rig.startWarm();
    await this.history.operation.finish?.();
  }

  private get answers(): number[] {
    return [this.answeredAt, ...this.history.traffic.writes.map((write) => write.answeredAt)];
  }
}

/** A call that passed the recorder by would be in no state. SQLite writes its index of the log through memory. */
function assertComplete(trace: Trace, path: string): void {
  const [replayed, real] = [diskAtEnd(trace), new Disk(readDisk(path))].map(
    (disk) => new Map([...disk.files()].filter(([file]) => !file.endsWith('-shm'))),
  ) as [Map<string, Buffer>, Map<string, Buffer>];
  const differing = [...replayed.keys(), ...real.keys()].find(
    (file) => !replayed.get(file)?.equals(real.get(file) ?? Buffer.from('absent')),
  );
  if (differing) throw new Error(`The trace does not account for ${differing}.`);
}
