// What the server runs in an engine worker, each from its start to its end.

export { applyRestore } from './restore/apply.js';
export { settleRestore } from './restore/journal.js';
export { prepareRestore } from './restore/prepare.js';
export { removeWorkDirectories } from './restore/staging.js';
export { extractFile, listFiles } from './inspect/browse.js';
export { createSnapshot } from './capture/create.js';
export { deriveSnapshot } from './capture/derive.js';
export { diffSnapshot } from './inspect/diff.js';
export { identifySnapshot } from './catalogue/identify.js';
export { verifySnapshot } from './inspect/verify.js';
