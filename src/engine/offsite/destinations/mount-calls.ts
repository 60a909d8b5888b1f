import * as fs from 'node:fs';
import { Semaphore } from 'async-mutex';

// A call into a hung mount keeps one of the four threads that all file access of a process shares,
// long after its deadline. So a place is given back only when the call itself returns.

/** One thread is always left for the Cell. */
const allFolders = new Semaphore(3);
const byFolder = new Map<string, MountCalls>();

type Callback = (...results: unknown[]) => void;

/** The calls into one destination's folder. */
export class MountCalls {
  /** One that hangs leaves a place for the others. */
  private readonly places = new Semaphore(2);

  /** For the option `fs` of a file stream. */
  readonly fs = {
    open: this.withCallback(fs.open),
    read: this.withCallback(fs.read),
    write: this.withCallback(fs.write),
    close: this.withCallback(fs.close),
  };

  static of(root: string): MountCalls {
    const calls = byFolder.get(root) ?? new MountCalls();
    byFolder.set(root, calls);
    return calls;
  }

  /** `work` makes one call at a time, and waits for nothing else. */
  inTurn<T>(work: () => Promise<T>): Promise<T> {
    return this.places.runExclusive(() => allFolders.runExclusive(work));
  }

  private withCallback(call: (...args: never[]) => void) {
    return (...args: unknown[]) => {
      const done = args.pop() as Callback;
      const results = () =>
        new Promise<unknown[]>((resolve) =>
          (call as Callback)(...args, (...all: unknown[]) => resolve(all)),
        );
      this.inTurn(results).then((all) => done(...all), done);
    };
  }
}
