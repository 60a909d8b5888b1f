import { revert, undelete, undo } from './change-operations.js';
import { clone, dueJobs, takeOver } from './command-operations.js';
import {
  bundle,
  clear,
  firstStart,
  importing,
  restore,
  restoreItems,
  retention,
  seed,
  snapshot,
} from './operations.js';
import { timeline } from './timeline-operations.js';
import { vaultPrune, vaultPush } from './vault-operations.js';

export const OPERATIONS = {
  snapshot,
  restore,
  'restore-items': restoreItems,
  undelete,
  revert,
  undo,
  clone,
  retention,
  import: importing,
  bundle,
  'vault-push': vaultPush,
  'vault-prune': vaultPrune,
  timeline,
  seed,
  clear,
  'take-over': takeOver,
  run: dueJobs,
  'first-start': firstStart,
};
export type OperationName = keyof typeof OPERATIONS;

/** The operations that can be asked for while a server runs. A restore has the most to lose, so it gets the most turns. */
export const TURNS: OperationName[] = [
  'restore',
  'snapshot',
  'restore-items',
  'revert',
  'vault-push',
  'timeline',
  'vault-prune',
  'bundle',
  'import',
  'retention',
  'seed',
  'clear',
  'undelete',
  'undo',
  'clone',
  'take-over',
  'restore',
  'snapshot',
  'restore-items',
];
