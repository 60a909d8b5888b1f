import {
  bundle,
  clear,
  importing,
  restore,
  retention,
  seed,
  snapshot,
  takeOver,
} from './operations.js';

export const OPERATIONS = {
  snapshot,
  restore,
  retention,
  import: importing,
  bundle,
  seed,
  clear,
  'take-over': takeOver,
};
export type OperationName = keyof typeof OPERATIONS;
