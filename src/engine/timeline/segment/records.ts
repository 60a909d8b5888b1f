import { createHash, hash } from 'node:crypto';
import { z } from 'zod';
import { ENTRY_TYPES } from '../../base/archive/entry.js';
import { CodedError } from '../../base/errors.js';
import { pageSizeSchema } from '../../snapshots/format/artifacts.js';

// The segment file's format; docs/formats/timeline.md describes it.

export const SEGMENT_VERSION = 2;
export const RECORD_KINDS = ['start', 'pages', 'bytes', 'entries', 'moment', 'filePages'] as const;
export type RecordKind = (typeof RECORD_KINDS)[number];

export const HEADER_BYTES = 6;
export const HASH_BYTES = 16;
export const MAX_PAYLOAD_BYTES = 64 * 1024 * 1024;

/** Each hash covers the one before it, so no record can be dropped, repeated or moved. */
export function recordHash(previous: Buffer, header: Buffer, payload: Buffer): Buffer {
  const hash = createHash('sha256').update(previous).update(header).update(payload);
  return hash.digest().subarray(0, HASH_BYTES);
}

const count = z.int().nonnegative();

export const startSchema = z.object({ version: count, baseId: z.string(), pageSize: count });
export type Start = z.infer<typeof startSchema>;

/** The `bytes` records of `path` in a range of offsets; from 0, on top of the base's file at that path. */
const sourceSchema = z.object({ path: z.string(), from: count, until: count });
export type Source = z.infer<typeof sourceSchema>;

const savedEntrySchema = z.object({
  type: z.enum(ENTRY_TYPES),
  size: count,
  mode: count.max(0o7777),
  mtimeUs: z.number(),
  target: z.string().optional(),
  /** A file is its `bytes` records from offset `from` on; with 0, on top of the base's file. Its `sources` come before them. */
  content: z
    .object({
      from: count,
      sources: z.array(sourceSchema).optional(),
      /** Of a database, whose digest is the SHA-256 of its pages' hashes, so that a commit costs no reading of others. */
      pageSize: pageSizeSchema.optional(),
      digest: z.string(),
    })
    .optional(),
});
export type SavedEntry = z.infer<typeof savedEntrySchema>;

/** Null stands for a path that was removed. */
export const entriesSchema = z.array(z.tuple([z.string(), savedEntrySchema.nullable()]));

export const momentSchema = z.object({
  at: count,
  pageCount: count,
  /** `PageSum` of the pages that the chain has written so far. */
  pageSum: z.string(),
  /** Nobody followed between this time and `at`. */
  gapFrom: count.optional(),
  /** All that could not be read, where that differs from the moment before, or from the base. */
  unsaved: z.array(z.string()).optional(),
});
export type Moment = z.infer<typeof momentSchema>;

export interface FileBytes {
  path: string;
  position: number;
  data: Buffer;
}

export function encodeFileBytes({ path, position, data }: FileBytes): Buffer {
  const name = Buffer.from(path);
  const head = Buffer.alloc(8);
  head.writeUIntLE(position, 0, 6);
  head.writeUInt16LE(name.length, 6);
  return Buffer.concat([head, name, data]);
}

export function decodeFileBytes(payload: Buffer): FileBytes {
  const dataStart = 8 + payload.readUInt16LE(6);
  return {
    path: payload.toString('utf8', 8, dataStart),
    position: payload.readUIntLE(0, 6),
    data: payload.subarray(dataStart),
  };
}

/** Changed pages of a database among the Cell's files. `pages` is the payload of a `pages` record. */
export interface FilePages {
  path: string;
  pageSize: number;
  pages: Buffer;
}

export function encodeFilePages({ path, pageSize, pages }: FilePages): Buffer {
  return encodeFileBytes({ path, position: pageSize, data: pages });
}

export function decodeFilePages(payload: Buffer): FilePages {
  const { path, position, data } = decodeFileBytes(payload);
  const pageSize = pageSizeSchema.safeParse(position).data;
  if (!pageSize) throw timelineDamaged(`${path} has no valid page size`);
  return { path, pageSize, pages: data };
}

export const TIMELINE_DAMAGED = 'TIMELINE_DAMAGED';

export function timelineDamaged(problem: string): CodedError {
  return new CodedError('invalid', TIMELINE_DAMAGED, `The timeline is damaged: ${problem}.`);
}

/** Files are compared in blocks, so that an edit or an append stores little more than itself. */
export const FILE_BLOCK_BYTES = 64 * 1024;

export function hashBlock(block: Buffer): string {
  return hash('sha256', block);
}

/** What a replay checks a database among the files against. */
export function pagesDigest(pageHashes: Buffer): string {
  return hash('sha256', pageHashes);
}

/** What a replay checks any other file against. */
export function fileDigest(blockHashes: string[]): string {
  return hash('sha256', blockHashes.join('')).slice(0, 16);
}
