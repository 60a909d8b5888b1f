// This is all that code outside the engine may import of `relay-ops.db`: the settings, the outcomes and this host’s state.

export {
  OPERATION_KINDS,
  OPERATION_STATUSES,
  type Operation,
  type OperationKind,
  Operations,
} from './operations.js';
export { parseSettings, Settings } from './settings.js';
export { StateStore } from './state-store.js';
export { isKeeperRunning, keeperLock } from './keeper.js';
