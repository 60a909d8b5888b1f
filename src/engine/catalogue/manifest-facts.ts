import { type Manifest, type Provenance, totalBytes } from '../format/manifest.js';

export type { Manifest, Provenance };

export const isOwnFormat = (manifest: Manifest) => manifest.version === 3;

export function archiveBytes(manifest: Manifest): number {
  if (manifest.version === 1) return Math.max(manifest.totalSizeBytes - manifest.dbSizeBytes, 0);
  return totalBytes(manifest.version === 2 ? [manifest.artifacts.files] : manifest.artifacts.parts);
}
