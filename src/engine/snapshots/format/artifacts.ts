import { z } from 'zod';
import { ENTRY_TYPES } from '../../base/archive/entry.js';

// A snapshot's folder stands alone, and shares with others only by hard links to files that are
// named by their content. Small files lie in parts: tar archives with one gzip member for each
// entry, and an index of the entries that still count. Large files lie in pieces. The database is a
// base of pieces and a write-ahead log of the pages that have changed since.
//
// These schemas say how a manifest lists all of that. No name can lead out of the folder.

const OLDER_NAME =
  /^(database\.(sqlite|base|wal)|auth\.(sqlite|db)|index\.json\.gz|snapshot\.db|files\.tar\.gz|files\/[\w-]{1,64}\.tar\.gz)$/;
const DATA_NAME =
  /^data\/[0-9a-f]{32}(-[\w-]{1,32})?\.(tar\.gz|json\.gz|keep|keep\.gz|list\.gz|pages|gz|raw)$/;

/**
 * The limit is far above what is written. Such a file is read whole, so a forged size must not be
 * believed.
 */
export const MAX_DATA_BYTES = 64 * 1024 * 1024;

export function isArtifactName(name: string): boolean {
  return DATA_NAME.test(name) || OLDER_NAME.test(name);
}

export const count = z.int().nonnegative();
export const sha256Schema = z.string().regex(/^[0-9a-f]{64}$/);

export const artifactSchema = z.object({
  file: z.string().regex(OLDER_NAME),
  sizeBytes: count,
  sha256: sha256Schema,
});

const partSummary = {
  /** The top-level name that all of its entries have, or lie under. */
  directory: z.string(),
  /** A part holds entries of one type. */
  holds: z.enum(ENTRY_TYPES),
  entryCount: count,
  contentBytes: count,
};

export const format3Artifacts = z.object({
  database: artifactSchema,
  /** The pages that differ from `database`, when that is shared with an earlier snapshot. */
  databaseChanges: artifactSchema.nullable(),
  auth: artifactSchema.nullable(),
  index: artifactSchema,
  parts: z.array(artifactSchema.extend(partSummary)),
});

const dataSchema = z.object({
  file: z.string().regex(DATA_NAME),
  sizeBytes: count.max(MAX_DATA_BYTES),
  sha256: sha256Schema,
});

/** A stretch of something large, as it is (`.raw`) or gzipped (`.gz`). */
const pieceSchema = dataSchema.extend({ contentBytes: count.min(1).max(MAX_DATA_BYTES) });

/** A large file's piece is found again by its content, whose hash is `sha256` unless it is gzipped. */
const filePieceSchema = pieceSchema.extend({ contentSha256: sha256Schema.optional() });

export const pageSizeSchema = count.min(512).max(65_536);

const databaseSchema = z.object({
  pageSize: pageSizeSchema,
  /** This is the signature of the live database that it was read from. */
  signature: z.string().optional(),
  base: z.array(pieceSchema),
  baseHashes: z.array(dataSchema),
  /** A write-ahead log, with one transaction for each snapshot that found changes. */
  log: z
    .object({
      pieces: z.array(pieceSchema),
      hashes: z.array(dataSchema),
      /** Its salt and last checksum, from which the next transaction goes on. */
      end: z.string().regex(/^[0-9a-f]{32}$/),
      /** Since when the base has held pages that no longer count. */
      deadSince: z.iso.datetime(),
    })
    .optional(),
});

/** An archive, and entries that take their content from it. Several parts may have one archive. */
const partSchema = dataSchema.extend({
  ...partSummary,
  /** The live entries. */
  index: dataSchema,
  /** If the archive has other members too: the names of these entries, for `tar`. */
  keep: dataSchema.optional(),
  /** If the entries use members that were packed for other files: where each lies, for the script. */
  borrowed: dataSchema.optional(),
  /** Since when the archive has held a member that no part uses. */
  deadSince: z.iso.datetime().optional(),
  /** A part of large files has an empty archive, and these instead. */
  pieces: z.array(filePieceSchema).optional(),
  /** A large database has a part to itself, with an empty archive and this. */
  database: databaseSchema.optional(),
});

export const currentArtifacts = z.object({
  database: databaseSchema,
  auth: artifactSchema.nullable(),
  parts: z.array(partSchema),
});

export type Artifact = z.infer<typeof artifactSchema>;
export type Piece = z.infer<typeof filePieceSchema>;
export type Part = z.infer<typeof partSchema>;

/** A path is in one part only, so a part whose index both snapshots have holds no difference. */
export function partsOnlyIn(parts: Part[], others: Part[]): Part[] {
  const shared = new Set(others.map(({ index }) => index.sha256));
  return parts.filter(({ index }) => !shared.has(index.sha256));
}
export type PartKind = Pick<Part, 'directory' | 'holds'>;
export type StoredDatabase = z.infer<typeof databaseSchema>;
export type Artifacts = z.infer<typeof currentArtifacts>;

export function filesOfPart(part: Part): Artifact[] {
  const { index, keep, borrowed, pieces = [], database } = part;
  const lists = [keep, borrowed].filter((list) => list !== undefined);
  return [part, index, ...lists, ...pieces, ...(database ? filesOfDatabase(database) : [])];
}

/** Whether its content lies outside its archive. */
export function holdsPieces({ pieces, database }: Part): boolean {
  return pieces !== undefined || database !== undefined;
}

export type ArchiveParts = [Part, ...Part[]];

/** The parts of each archive. One that holds pieces stands alone. */
export function byArchive(parts: Part[]): ArchiveParts[] {
  const groups = new Map<string | Part, ArchiveParts>();
  for (const part of parts) {
    const key = holdsPieces(part) ? part : part.file;
    if (!groups.get(key)?.push(part)) groups.set(key, [part]);
  }
  return [...groups.values()];
}

export function filesOfDatabase({ base, baseHashes, log }: StoredDatabase): Artifact[] {
  return [...base, ...baseHashes, ...(log ? [...log.pieces, ...log.hashes] : [])];
}

/** Files are named by their content, so one may serve in several places. */
export function distinct<File extends { file: string }>(files: File[]): File[] {
  return [...new Map(files.map((item) => [item.file, item])).values()];
}

export function filesOf({ database, auth, parts }: Artifacts): Artifact[] {
  const all = [
    ...filesOfDatabase(database),
    ...(auth ? [auth] : []),
    ...parts.flatMap(filesOfPart),
  ];
  return distinct(all).map(({ file, sizeBytes, sha256 }) => ({ file, sizeBytes, sha256 }));
}
