import {
  bundle,
  clear,
  importing,
  restore,
  restoreItems,
  retention,
  seed,
  snapshot,
  takeOver,
} from './operations.js';
import { timeline } from './timeline-operations.js';
import { vaultPrune, vaultPush } from './vault-operations.js';

export const OPERATIONS = {
  snapshot,
  restore,
  'restore-items': restoreItems,
  retention,
  import: importing,
  bundle,
  'vault-push': vaultPush,
  'vault-prune': vaultPrune,
  timeline,
  seed,
  clear,
  'take-over': takeOver,
};
export type OperationName = keyof typeof OPERATIONS;

/** The operations that a running server can be asked for. A restore has the most to lose, so it gets the most turns. */
export const TURNS: OperationName[] = [
  'restore',
  'snapshot',
  'restore-items',
  'vault-push',
  'timeline',
  'vault-prune',
  'bundle',
  'import',
  'retention',
  'seed',
  'clear',
  'restore',
  'snapshot',
  'restore-items',
];
