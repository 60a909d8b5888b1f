import { join } from 'node:path';
import { StringDecoder } from 'node:string_decoder';
import { z } from 'zod';
import { archiveInvalid } from '../../base/archive/byte-reader.js';
import { type Entry, ENTRY_TYPES, isScratchPath } from '../../base/archive/entry.js';
import { gunzip, unpackMember } from '../../base/archive/gzip.js';
import { MAX_MEMBER_BYTES } from '../../base/archive/part-writer.js';
import { listArchive } from '../../base/archive/tar-reader.js';
import { parseJson } from '../../base/io/json-file.js';
import { count, distinct, MAX_DATA_BYTES, pageSizeSchema, type Part } from './artifacts.js';
import { isCurrentFormat } from './manifest.js';
import { olderLayout, type OlderManifest } from './older.js';
import { selectEntries } from './select-entries.js';
import { readStored, streamStored } from './stored-file.js';
import {
  indexFiles,
  type StoredFile,
  storedFiles,
  type StoredSnapshot,
} from './stored-snapshot.js';

export const entrySchema = z.object({
  path: z.string(),
  type: z.enum(ENTRY_TYPES),
  size: count,
  mode: count.max(0o7777),
  mtimeUs: z.number(),
  sha256: z.string().length(64).optional(),
  target: z.string().optional(),
  sameAs: z.string().optional(),
  signature: z.string().optional(),
  offset: count.optional(),
  length: count.max(MAX_MEMBER_BYTES).optional(),
  pieces: z.array(z.string()).optional(),
  log: z.object({ pageSize: pageSizeSchema, pieces: z.array(z.string()) }).optional(),
});

const indexSchema = z.array(entrySchema);

/** The live entries of a part. Unless they are borrowed, they are in the order of its archive. */
export function readPartIndex(folder: string, part: Part): Entry[] {
  const text = unpackMember(readStored(folder, part.index), MAX_DATA_BYTES).toString();
  const entries = indexSchema.safeParse(parseJson(text)).data;
  if (entries?.length !== part.entryCount) throw archiveInvalid('its index is not valid');
  return entries;
}

/** A part and its live entries. */
export interface IndexedPart {
  file: string;
  entries: Entry[];
}

/** The snapshot's parts, one at a time, so that no reader has to hold all entries. */
export async function* readIndex({
  folder,
  manifest,
}: StoredSnapshot): AsyncGenerator<IndexedPart> {
  if (!isCurrentFormat(manifest)) {
    yield* readOlderIndex(folder, manifest);
    return;
  }
  for (const part of manifest.artifacts.parts)
    yield { file: part.file, entries: readPartIndex(folder, part) };
}

/** The files that are read to list the snapshot and to write what lies at or under `paths`. */
export async function storedFilesFor(
  snapshot: StoredSnapshot,
  paths: string[],
): Promise<StoredFile[]> {
  const parts = await selectEntries(readIndex(snapshot), paths);
  return distinct([...indexFiles(snapshot), ...holdersOf(snapshot, parts)]);
}

/** The stored files that hold the content of the entries of `parts`. */
export function holdersOf(snapshot: StoredSnapshot, parts: IndexedPart[]): StoredFile[] {
  const needed = new Set<string>();
  for (const { file, entries } of parts) {
    for (const { type, pieces = [file], log } of entries)
      if (type === 'file') for (const name of [...pieces, ...(log?.pieces ?? [])]) needed.add(name);
  }
  return storedFiles(snapshot).filter(({ file }) => needed.has(file));
}

const MAX_LINE_LENGTH = 64 * 1024 * 1024;

const lineSchema = z.object({
  file: z.string(),
  entries: z.array(entrySchema.omit({ offset: true, length: true, pieces: true, log: true })),
});

/** Format 3 has a JSON array with one part per line. Relay's have no index, so their archive is read. */
export async function* readOlderIndex(
  folder: string,
  manifest: OlderManifest,
): AsyncGenerator<IndexedPart> {
  const { index, parts } = olderLayout(manifest);
  if (!index) {
    for (const { file } of parts) {
      const entries = await listArchive(join(folder, file));
      yield { file, entries: entries.filter(({ path }) => !isScratchPath(path)) };
    }
    return;
  }
  const unlisted = new Set(parts.map(({ file }) => file));
  for await (const line of lines(gunzip(streamStored(folder, index)))) {
    if (line === '[' || line === ']') continue;
    const part = lineSchema.safeParse(parseJson(line.replace(/,$/, ''))).data;
    if (!part || !unlisted.delete(part.file)) throw archiveInvalid('its index is not valid');
    yield part;
  }
  if (unlisted.size > 0) throw archiveInvalid('its index lacks a part');
}

async function* lines(chunks: AsyncIterable<Buffer>): AsyncGenerator<string> {
  const decoder = new StringDecoder();
  let open = '';
  for await (const chunk of chunks) {
    const [continuation = '', ...further] = decoder.write(chunk).split('\n');
    open += continuation;
    if (open.length > MAX_LINE_LENGTH) throw archiveInvalid('a line of its index is too long');
    for (const start of further) {
      yield open;
      open = start;
    }
  }
}
