// What the server runs in an engine worker, each from its start to its end.

export { applyRestore } from './restore/apply.js';
export { settleRestore } from './restore/journal.js';
export { prepareRestore } from './restore/prepare.js';
export { removeWorkDirectories } from './restore/staging.js';
export { extractFile, listFiles } from './snapshot/browse.js';
export { createSnapshot } from './snapshot/create.js';
export { diffSnapshot } from './snapshot/diff.js';
export { identifySnapshot } from './snapshot/identify.js';
export { verifySnapshot } from './snapshot/verify.js';
