import { once } from 'node:events';
import { Worker } from 'node:worker_threads';
import { Mutex } from 'async-mutex';
import { CodedError } from '../../engine/errors.js';
import { packagePath } from '../../engine/package-info.js';
import type { FileIdentity } from './file-identity.js';
import type { Reply, Request, Steps } from './writer.thread.js';

/** The near end of `writer.thread.ts`. The thread starts with the first write, and again if it dies. */
export class WriterConnection {
  private readonly turn = new Mutex();
  private thread?: Worker;

  constructor(private readonly identity: FileIdentity) {}

  run<Step extends keyof Steps>(
    step: Step,
    ...args: Parameters<Steps[Step]>
  ): Promise<Awaited<ReturnType<Steps[Step]>>> {
    return this.turn.runExclusive(async () => {
      // A new thread in the middle of a transaction would commit each statement by itself.
      const thread = step === 'begin' ? (this.thread ??= this.start()) : this.thread;
      if (!thread) throw new Error('The thread that writes the database has ended.');
      thread.postMessage({ step, args } satisfies Request);
      const [reply] = (await once(thread, 'message')) as [Reply];
      if ('value' in reply) return reply.value;
      const { kind, code = '', message } = reply.failure;
      throw kind
        ? new CodedError(kind, code, message)
        : Object.assign(new Error(message), { code });
    }) as Promise<Awaited<ReturnType<Steps[Step]>>>;
  }

  async close(): Promise<void> {
    await this.thread?.terminate();
    this.thread = undefined;
  }

  private start(): Worker {
    return new Worker(packagePath('dist/src/platform/database/writer.thread.js'), {
      workerData: this.identity,
      resourceLimits: { maxYoungGenerationSizeMb: 4 },
    }).on('error', () => (this.thread = undefined));
  }
}
