import { CodedError } from '../engine/errors.js';

export const SNAPSHOT_NOT_FOUND = 'Snapshot not found';
export const SNAPSHOT_IN_USE = 'Snapshot is in use';
export const SNAPSHOT_INCOMPLETE = 'Snapshot is not completed';

export const snapshotNotFound = () =>
  new CodedError('not_found', 'SNAPSHOT_NOT_FOUND', SNAPSHOT_NOT_FOUND);
export const snapshotInUse = () => new CodedError('conflict', 'SNAPSHOT_IN_USE', SNAPSHOT_IN_USE);
export const snapshotIncomplete = () =>
  new CodedError('invalid', 'SNAPSHOT_INCOMPLETE', SNAPSHOT_INCOMPLETE);
