// What recovery runs in a worker, each from its start to its end.

export { drillBundle, verifyBundle } from './check-bundle.js';
export { clearLeftovers } from './clear-leftovers.js';
export { createBundle, prepareDestination } from './create-bundle.js';
export { findLatest, listBundles } from './list-bundles.js';
export { pruneBundles } from './prune-bundles.js';
export { restoreBundle } from './restore-bundle.js';
