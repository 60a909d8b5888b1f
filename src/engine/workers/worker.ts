import type { MessagePort } from 'node:worker_threads';
import { perform, type TaskCall, type TaskOutcome } from './task-call.js';
import { withPoolLine } from './pool-line.js';

/** What each thread of the pool runs. A task comes with a line to the pool; a step does not. */
export default function run({
  port,
  ...call
}: TaskCall & { port?: MessagePort }): Promise<TaskOutcome> {
  return port ? withPoolLine(port, () => perform(call)) : perform(call);
}
