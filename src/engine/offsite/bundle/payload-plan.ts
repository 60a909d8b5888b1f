import prettyBytes from 'pretty-bytes';
import { RELAY_DIRS } from '../../cell-layout.js';
import {
  type CurrentManifest,
  MANIFEST_VERSION,
  manifestInvalid,
  type Part,
  totalBytes,
} from '../../format/manifest.js';
import type { StoredSnapshot } from '../../format/stored-snapshot.js';
import { MAX_PLAINTEXT_BYTES } from './envelope.js';
import { recoveryError } from './recovery-errors.js';

/** More than tar and gzip add to data that does not compress. */
const FRAMING_FACTOR = 1.001;

/** What of a snapshot goes into a bundle. */
export interface PayloadPlan {
  snapshot: StoredSnapshot;
  manifest: CurrentManifest;
  parts: Part[];
  dirStats: CurrentManifest['dirStats'];
  fileCount: number;
  /** Before the databases are compressed. */
  sizeBytes: number;
  /** What stock Relay would refuse, in words that name no file. */
  leftOut: string[];
}

export function planPayload(snapshot: StoredSnapshot, relayCompatible: boolean): PayloadPlan {
  const { manifest } = snapshot;
  if (manifest.version !== MANIFEST_VERSION) throw manifestInvalid('is not of this program');
  const all = manifest.artifacts.parts;
  const omission = (part: Part) => (relayCompatible ? refusedByRelay(part) : undefined);
  // Directories come last, so that any tar leaves their modes and times right.
  const parts = all
    .filter((part) => !omission(part))
    .sort((a, b) => Number(a.holds === 'directory') - Number(b.holds === 'directory'));

  const sizeBytes = manifest.dbSizeBytes + totalBytes([manifest.artifacts.auth, ...parts]);
  if (sizeBytes * FRAMING_FACTOR > MAX_PLAINTEXT_BYTES) {
    const size = prettyBytes(sizeBytes, { binary: true });
    throw recoveryError('BUNDLE_TOO_LARGE', `this Cell needs ${size}. Export a snapshot instead.`);
  }
  const dirStats = Object.entries(manifest.dirStats).filter(([name]) =>
    parts.some(({ directory }) => directory === name),
  );
  return {
    snapshot,
    manifest,
    parts,
    dirStats: Object.fromEntries(dirStats),
    fileCount: dirStats.reduce((sum, [, { fileCount }]) => sum + fileCount, 0),
    sizeBytes,
    leftOut: [...new Set(all.flatMap((part) => omission(part) ?? []))].sort(),
  };
}

function refusedByRelay({ directory, holds }: Part): string | undefined {
  if (!RELAY_DIRS.includes(directory)) return directory;
  return holds === 'symlink' ? `links in ${directory}` : undefined;
}
