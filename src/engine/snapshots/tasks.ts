// What the server runs in an engine worker, each from its start to its end.

export { createSnapshot } from './capture/create.js';
export { deriveSnapshot } from './capture/derive.js';
export { databasePaths, measureDrops } from './loss/measure-drops.js';
export { verifySnapshot } from './inspect/verify.js';
export { findDatabaseDamage } from './live-database.js';
