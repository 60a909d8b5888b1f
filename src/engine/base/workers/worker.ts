import { getHeapStatistics, setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import type { MessagePort } from 'node:worker_threads';
import { withPoolChannel } from './steps.js';
import { perform, type TaskCall, type TaskOutcome } from './task-call.js';

setFlagsFromString('--expose-gc');
const collectGarbage = runInNewContext('gc') as (options?: { type: 'minor' }) => void;

/** A full collection takes some tens of milliseconds, which is worth it from this much growth on. */
const COLLECT_AFTER_BYTES = 12 * 1024 * 1024;
let bytesAfterCollection = 0;

function heldBytes(): number {
  const { used_heap_size: heap, external_memory: buffers } = getHeapStatistics();
  return heap + buffers;
}

/** V8 collects only as it allocates, so a thread at rest would keep its last task's list of files. */
function collectIfGrown(): void {
  if (heldBytes() < bytesAfterCollection + COLLECT_AFTER_BYTES) return;
  collectGarbage();
  bytesAfterCollection = heldBytes();
}

/** What each thread of the pool runs. A task comes with a channel to the pool; a step does not. */
export default function run({
  port,
  ...call
}: TaskCall & { port?: MessagePort }): Promise<TaskOutcome> {
  const outcome = port ? withPoolChannel(port, () => perform(call)) : perform(call);
  // A buffer weighs little on the heap, so V8 would let tens of megabytes of dead ones pile up.
  return outcome.finally(() => {
    collectGarbage({ type: 'minor' });
    // This waits until the answer has gone out.
    if (port) setImmediate(collectIfGrown);
  });
}
