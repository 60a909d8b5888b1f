import { createHash } from 'node:crypto';
import { z } from 'zod';
import { ENTRY_TYPES } from '../archive/entry.js';
import { INCLUDED_DIRS } from '../cell-layout.js';
import { CodedError } from '../errors.js';
import { SCHEMA_CONTRACT_VERSION } from '../package-info.js';
import { PURPOSES } from '../policy/copies.js';

export const MANIFEST_FILE = 'manifest.json';
export const MANIFEST_VERSION = 3;
export const SNAPSHOT_TYPES = ['manual', 'auto'] as const;

/** Every name that an artifact may have. None can lead out of the snapshot's folder. */
export const ARTIFACT_NAME =
  /^(database\.(sqlite|base|wal)|auth\.(sqlite|db)|index\.json\.gz|snapshot\.db|files\.tar\.gz|files\/[\w-]{1,64}\.tar\.gz)$/;

const count = z.int().nonnegative();
export const sha256Schema = z.string().regex(/^[0-9a-f]{64}$/);
const artifactSchema = z.object({
  file: z.string().regex(ARTIFACT_NAME),
  sizeBytes: count,
  sha256: sha256Schema,
});

const partSchema = artifactSchema.extend({
  directory: z.string(),
  /** A part holds entries of one type. */
  holds: z.enum(ENTRY_TYPES),
  entryCount: count,
  contentBytes: count,
});

/** What the manifests of all versions have. */
const summarySchema = z.object({
  timestamp: z.iso.datetime(),
  label: z.string(),
  type: z.enum(SNAPSHOT_TYPES),
  includedDirs: z.array(z.string()),
  excludedDirs: z.array(z.string()),
  dirStats: z.record(z.string(), z.object({ fileCount: count, sizeBytes: count })),
  dbSizeBytes: count,
  filesSizeBytes: count,
  totalSizeBytes: count,
});

const identified = summarySchema.extend({
  cellId: z.string(),
  relayVersion: z.string(),
  schemaContractVersion: count,
});

/** Where a snapshot stands in its Cell's history. Format 3 says none of this. */
const provenanceSchema = z.object({
  sequence: count,
  /** The same for a Cell and for all that were recovered from it. */
  lineage: z.string(),
  purpose: z.enum(PURPOSES),
  /** Of a snapshot made from the timeline: the moment that it holds. */
  momentAt: z.iso.datetime().optional(),
  /** The Cell's settings in `relay-ops.db`, so that a recovered Cell goes on protecting itself. */
  settings: z.record(z.string(), z.string()),
});

const currentSchema = identified.extend({
  provenance: provenanceSchema.optional(),
  version: z.literal(MANIFEST_VERSION),
  id: z.uuid(),
  /** The directories that the snapshot speaks for, whether or not they existed. */
  coveredDirs: z.array(z.enum(INCLUDED_DIRS)),
  artifacts: z.object({
    database: artifactSchema,
    /** The pages that differ from `database`, when that is shared with an earlier snapshot. */
    databaseChanges: artifactSchema.nullable(),
    auth: artifactSchema.nullable(),
    index: artifactSchema,
    parts: z.array(partSchema),
  }),
  /** Of the database with its changes applied. */
  dbSha256: sha256Schema,
  addedBytes: count,
  warnings: z.array(z.string()),
  /** How many paths held data that could not be read. Older manifests do not say. */
  unsavedCount: count.optional(),
  /** On a safety snapshot: the id of the snapshot that was about to be restored. */
  safetyFor: z.string().nullable(),
});

const manifestSchema = z.discriminatedUnion('version', [
  summarySchema.extend({ version: z.literal(1) }),
  identified.extend({
    version: z.literal(2),
    artifacts: z.object({
      database: artifactSchema,
      files: artifactSchema,
      auth: artifactSchema.nullable(),
    }),
  }),
  currentSchema,
]);

export type Artifact = z.infer<typeof artifactSchema>;
export type Provenance = z.infer<typeof provenanceSchema>;
export type Part = z.infer<typeof partSchema>;
export type CurrentManifest = z.infer<typeof currentSchema>;
/** Versions 1 and 2 are Relay's own. */
export type Manifest = z.infer<typeof manifestSchema>;

function checksumOf(fields: object): string {
  return createHash('sha256').update(JSON.stringify(fields)).digest('hex');
}

/** The file's text. Its `checksum` covers the other fields, since no other hash does. */
export function formatManifest(manifest: CurrentManifest): string {
  return `${JSON.stringify({ ...manifest, checksum: checksumOf(manifest) }, null, 2)}\n`;
}

export function manifestInvalid(reason: string): CodedError {
  return new CodedError(
    'invalid',
    'SNAPSHOT_MANIFEST_INVALID',
    `The snapshot’s manifest ${reason}.`,
  );
}

export function parseManifest(json: unknown): Manifest {
  if (typeof json !== 'object' || json === null) throw manifestInvalid('is not a JSON object');
  const { checksum, ...fields } = json as Record<string, unknown>;
  refuseNewer('format', fields.version, MANIFEST_VERSION);
  refuseNewer('schema contract', fields.schemaContractVersion, SCHEMA_CONTRACT_VERSION);

  const { data, error } = manifestSchema.safeParse(fields);
  if (!data)
    throw manifestInvalid(
      `has a wrong or missing field "${error.issues[0]?.path.join('.') ?? ''}"`,
    );
  if (data.version === MANIFEST_VERSION && checksum !== checksumOf(fields)) {
    throw manifestInvalid('does not match its checksum');
  }
  return data;
}

function refuseNewer(what: string, found: unknown, supported: number): void {
  if (typeof found === 'number' && found > supported) {
    throw new CodedError(
      'invalid',
      'SNAPSHOT_VERSION_UNSUPPORTED',
      `The snapshot has ${what} version ${found}, but this release reads up to version ${supported}. Upgrade relay-ops.`,
    );
  }
}

export function totalBytes(items: ({ sizeBytes?: number } | null)[]): number {
  return items.reduce((sum, item) => sum + (item?.sizeBytes ?? 0), 0);
}
