// The process behind `ownerTasks`. It starts as root, and is the owner's before it looks into the Cell.

import { once } from 'node:events';
import { failureOf, perform, type TaskOutcome } from '../../engine/base/workers/task-call.js';
import { setProcessDefaults } from '../process-defaults.js';
import { accept, type Order } from './as-owner.js';
import { withOwnerNote } from './owner.js';
import { enterView } from './view.js';

async function carryOut({ grant, view, call }: Order): Promise<TaskOutcome> {
  if (view) enterView(view);
  await accept(grant);
  const outcome = await perform(call);
  if ('failure' in outcome && outcome.failure.detail)
    outcome.failure.detail = withOwnerNote(outcome.failure.detail);
  return outcome;
}

const stop = () => process.kill(process.pid, 'SIGTERM');

setProcessDefaults();
process.on('disconnect', stop);
process.send?.('ready');
const [order] = (await once(process, 'message')) as [Order];
const outcome = await carryOut(order).catch(failureOf);
process.off('disconnect', stop);
if (process.connected) process.send?.(outcome, () => process.disconnect());
