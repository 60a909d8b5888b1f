// What bundles run in a worker. All of it works on local files, so none waits on a destination.

export { drillBundle, hashBundle, verifyBundle } from './check-bundle.js';
export { checkNewBundle } from './open-bundle.js';
export { placeCell, stageCell } from './restore-bundle.js';
export { writeBundle } from './write-bundle.js';
