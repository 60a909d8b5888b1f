// What runs in an engine worker, each from its start to its end.

export { createSnapshot } from '../capture/create.js';
export { findDatabaseDamage } from '../live-database.js';
export { sumActivity } from './activity.js';
export { snapshotOfMoment } from './moment-snapshot.js';
export { rebuildHead, verifyChain } from './verify-chain.js';
