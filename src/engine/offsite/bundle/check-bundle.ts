import type { CellLayout } from '../../cell-layout.js';
import { Progress, type ProgressHandle } from '../../progress.js';
import type { Address, Download } from '../destinations/destination.js';
import { withDestination } from '../destinations/with-destination.js';
import type { Credentials } from './envelope.js';
import { extractFiles } from './extract-files.js';
import { openBundle, type Opening } from './open-bundle.js';
import { assertRoomToCheck } from './plaintext-room.js';
import type { Findings } from './receipt.js';
import { recoveryError } from './recovery-errors.js';
import { withPlaintextFolder } from './workspace.js';

/** A stored bundle, and what it takes to open it. */
export interface BundleSource extends Credentials {
  address: Address;
  bundleFile: string;
}

/** Is told a bundle's size before any of it is written, and may refuse it by throwing. */
type Admission = (bundleBytes: number) => Promise<void>;

export function verifyBundle(cell: CellLayout, source: BundleSource, handle: ProgressHandle) {
  const admit: Admission = (bytes) => assertRoomToCheck(cell, 'verify', bytes);
  return withPlaintextFolder(cell, (folder) =>
    openSource(source, { folder, progress: new Progress(handle) }, admit),
  );
}

/** Goes through all of a restore but its last step, and throws the result away. */
export function drillBundle(cell: CellLayout, source: BundleSource, handle: ProgressHandle) {
  const admit: Admission = (bytes) => assertRoomToCheck(cell, 'drill', bytes);
  return withPlaintextFolder(
    cell,
    async (folder) => (await stageBundle(source, folder, new Progress(handle), admit)).findings,
  );
}

/** Checks a bundle, and writes all that it holds into `folder`. */
export async function stageBundle(
  source: BundleSource,
  folder: string,
  progress: Progress,
  admit?: Admission,
) {
  const opened = await openSource(source, { folder, progress, keepFiles: true }, admit);
  const tree = await extractFiles(folder, progress);
  const findings: Findings = { ...opened, restoredFileCount: tree.files.size };
  return { tree, findings };
}

export function found(bundle: Download | undefined): Download {
  if (!bundle) throw recoveryError('BUNDLE_NOT_FOUND');
  return bundle;
}

function openSource(
  source: BundleSource,
  opening: Omit<Opening, keyof Credentials>,
  admit?: Admission,
) {
  return withDestination(source.address, async (destination) => {
    const bundle = found(await destination.read(source.bundleFile));
    await admit?.(bundle.sizeBytes);
    return openBundle(bundle, { ...source, ...opening });
  });
}
