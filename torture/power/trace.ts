import { constants } from 'node:fs';
import { join } from 'node:path';
import { Disk, type Inode } from './disk.js';

/** One recorded change to the disk. */
export interface Step {
  /** For people: the call, and the name that it concerns. */
  what: string;
  /** From the disk's root, by the names that it and its directories first had. */
  path: string;
  /** On the clock of `performance.now`. */
  time: number;
  /** Where it ends in the trace. */
  offset: number;
  /** The inode whose flush makes it durable: the file for data, the directory for a name. */
  owner: Inode;
  /** Earlier steps that no file system would lose while it keeps this one. */
  needs: Step[];
  write?: { data: Buffer; position: number };
  changesName?: boolean;
  apply(disk: Disk): void;
}

export interface Flush {
  path: string;
  time: number;
  /** Undefined for the whole file system. */
  inode?: Inode;
  /** It vouches for the steps up to this offset. */
  covers: number;
}

export interface Trace {
  root: Inode;
  steps: Step[];
  flushes: Flush[];
}

interface Call {
  name: string;
  time: number;
  offset: number;
  numbers: [number, number, number];
  data: Buffer;
}

function* readCalls(trace: Buffer): Generator<Call> {
  const clockOffset = Number(process.hrtime.bigint() / 1000n) / 1000 - performance.now();
  for (let offset = 0, end; (end = trace.indexOf('\n', offset)) >= 0;) {
    const [name = '', ...fields] = trace.toString('latin1', offset, end).split(' ');
    const [microseconds = 0, a = 0, b = 0, c = 0, size = 0] = fields.map(Number);
    offset = end + 1 + size;
    const data = trace.subarray(end + 1, offset);
    yield { name, time: microseconds / 1000 - clockOffset, offset, numbers: [a, b, c], data };
  }
}

/** Turns what recorder.c wrote into steps. @param inodes By number, when the recording began. */
export function parseTrace(bytes: Buffer, root: Inode, inodes: Map<number, Inode>): Trace {
  const parser = new Parser(root, inodes);
  for (const call of readCalls(bytes)) parser.add(call);
  return parser.trace;
}

class Parser {
  readonly trace: Trace;
  /** With every change of a name applied, to tell which inode a name stands for. */
  private readonly present: Disk;
  private readonly lastOnName = new Map<Inode, Map<string, Step>>();
  private readonly creations = new Map<Inode, Step>();
  private readonly paths = new Map<Inode, string>();

  constructor(
    root: Inode,
    private readonly inodes: Map<number, Inode>,
  ) {
    this.trace = { root, steps: [], flushes: [] };
    this.present = new Disk(root);
    this.name(root, '');
  }

  add(call: Call): void {
    const { name, time, offset, data } = call;
    const [first, second] = call.numbers;
    if (name === 'flush') {
      const inode = first === 0 ? undefined : this.inode(first);
      this.trace.flushes.push({ path: data.toString(), time, inode, covers: second });
      return;
    }
    const owner = this.inode(first);
    const path = this.paths.get(owner) ?? '';
    const step: Step = { what: name, path, time, offset, owner, needs: [], apply: () => undefined };
    if (name === 'write') {
      step.write = { data, position: second };
      step.apply = (disk) => disk.write(owner, data, second);
    } else if (name === 'truncate') step.apply = (disk) => disk.resize(owner, second);
    else if (name === 'chmod') step.apply = (disk) => void (disk.at(owner).mode = second);
    else this.changeName(call, step);
    this.trace.steps.push(step);
  }

  private changeName({ name: call, numbers: [, second, mode], data }: Call, step: Step): void {
    const [name = '', other = ''] = data.toString().split('\0');
    const directory = step.owner;
    const known = this.present.at(directory).children.get(name);
    Object.assign(step, {
      what: `${call} ${name}`,
      path: join(step.path, name),
      changesName: true,
    });
    this.follow(step, directory, name);

    if (call === 'remove') {
      // A directory is empty before it goes.
      step.needs.push(...((known && this.lastOnName.get(known)?.values()) ?? []));
      step.apply = (disk) => void disk.at(directory).children.delete(name);
    } else if (call === 'rename') {
      const destination = (step.owner = this.inode(second));
      step.what += ` to ${other}`;
      this.follow(step, destination, other);
      // What is moved is in one place or the other, so the new place has to exist.
      step.needs.push(...[this.creations.get(destination) ?? []].flat());
      step.apply = (disk) => {
        disk.at(directory).children.delete(name);
        if (known) disk.at(destination).children.set(other, known);
      };
    } else {
      if (call === 'create')
        this.inodes.set(second, { mode, content: Buffer.from(other), children: new Map() });
      const inode = this.inode(second);
      this.name(inode, step.path);
      if ((mode & constants.S_IFMT) === constants.S_IFDIR) this.creations.set(inode, step);
      step.apply = (disk) => void disk.at(directory).children.set(name, inode);
    }
    step.apply(this.present);
  }

  private name(inode: Inode, path: string): void {
    if (!this.paths.has(inode)) this.paths.set(inode, path);
    for (const [name, child] of inode.children) this.name(child, join(path, name));
  }

  /** Changes to one name keep their order. */
  private follow(step: Step, directory: Inode, name: string): void {
    const steps = this.lastOnName.get(directory) ?? new Map<string, Step>();
    step.needs.push(...[steps.get(name) ?? []].flat());
    this.lastOnName.set(directory, steps.set(name, step));
  }

  private inode(number: number): Inode {
    const inode = this.inodes.get(number);
    if (!inode) throw new Error(`The trace has a call on inode ${number}, but not its creation.`);
    return inode;
  }
}
