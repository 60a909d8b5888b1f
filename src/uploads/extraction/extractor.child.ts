import { getPriority, setPriority } from 'node:os';
import { hasCode, messageOf } from '../../engine/base/errors.js';
import { WorkerPool } from '../../engine/base/workers/worker-pool.js';
import type * as Tasks from './extract-text.js';
import { type Extraction, type ExtractionJob, failed } from './extract-text.js';
import { residentMegabytes } from './ocr.js';

// This is the entry point of the extracting process. Documents are parsed in a worker thread, which
// leaves the main thread free to enforce the limits and to notice that the server has gone.

export interface ExtractorReply {
  extraction: Extraction;
  /** The process is not reused if memory left from this document would count against the next. */
  reusable: boolean;
}

const WATCH_INTERVAL_MS = 20;

let pool: WorkerPool | undefined;

function extractWithinLimits(job: ExtractionJob): Promise<ExtractorReply> {
  const { seconds, memoryMegabytes } = job.limits;
  const outOfMemory = `Extraction needed more than ${memoryMegabytes} MB of memory`;
  const deadline = performance.now() + seconds * 1000;
  // The heap's own limit makes V8 collect garbage in time. It does not cover buffers.
  const resourceLimits = { maxOldGenerationSizeMb: memoryMegabytes * 0.75 };
  pool ??= new WorkerPool({ threads: 1, resourceLimits });
  const run = pool.tasks<typeof Tasks>('uploads/extraction/extract-text.js');

  let watchdog: NodeJS.Timeout;
  return new Promise<ExtractorReply>((resolve) => {
    const giveUp = (reason: string) => resolve({ extraction: failed(reason), reusable: false });
    watchdog = setInterval(() => {
      if (residentMegabytes() > memoryMegabytes) giveUp(outOfMemory);
      if (performance.now() > deadline) giveUp(`Extraction took longer than ${seconds} seconds`);
    }, WATCH_INTERVAL_MS);
    run('extractText', job).then(
      (extraction) => resolve({ extraction, reusable: residentMegabytes() < memoryMegabytes / 4 }),
      (error: unknown) =>
        giveUp(hasCode(error, 'ERR_WORKER_OUT_OF_MEMORY') ? outOfMemory : messageOf(error)),
    );
  }).finally(() => clearInterval(watchdog));
}

// Requests and backups come first.
setPriority(Math.min(getPriority() + 5, 19));
// An orderly exit would wait for a thread that is stuck in native code.
process.on('disconnect', () => process.kill(process.pid, 'SIGKILL'));
process.on('message', (job: ExtractionJob) => {
  void extractWithinLimits(job).then((reply) => process.send?.(reply));
});
