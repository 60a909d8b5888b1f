// These tasks look into snapshots. A worker that only takes snapshots does not load them.

export { copyFile, copySavedDatabase, listFiles } from './browse.js';
export { previewRules } from './coverage.js';
export { describeDamage } from './damage.js';
export { findDeletedRecords } from './deleted-records.js';
export { diffSnapshot, diffTable } from './diff.js';
export { findInHistory, forgetDeletedSnapshots } from './history.js';
export { findOriginal, repairRootPaths } from './root-paths.js';
