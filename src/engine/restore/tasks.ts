// These tasks run in a worker thread, each from its start to its end.

export { assertPreviewHolds } from '../snapshots/inspect/diff.js';
export { planItems, previewItems, stageItems, swapItems } from './changes/items.js';
export { checkpoint, hasCommitted, removeWorkDirectories, settleRestore } from './journal.js';
export { cloneSnapshot } from './new-cell/clone.js';
export { extractSnapshot } from './new-cell/extract.js';
export { tidy } from './staging.js';
export { applyRestore } from './whole/apply.js';
export { abandonRestore, finishStaging, stageRestore } from './whole/prepare.js';
