import { join } from 'node:path';
import { StringDecoder } from 'node:string_decoder';
import { z } from 'zod';
import { archiveInvalid } from '../archive/byte-reader.js';
import { type Entry, ENTRY_TYPES, entryRefused } from '../archive/entry.js';
import { gunzipFile, gzipMember } from '../archive/gzip.js';
import { readTar } from '../archive/tar-reader.js';
import type { HashedFile } from '../io/hashed-file.js';
import { sha256Of } from '../io/hashing.js';
import { parseJson } from '../io/json-file.js';
import { sha256Schema } from './manifest.js';
import type { StoredSnapshot } from './stored-snapshot.js';

export const INDEX_FILE = 'index.json.gz';
const MAX_LINE_LENGTH = 64 * 1024 * 1024;

const indexedPartSchema = z.object({
  file: z.string(),
  /** The part file's own time. While that stands, nothing has written to it. */
  mtimeMs: z.number(),
  entries: z.array(
    z.object({
      path: z.string(),
      type: z.enum(ENTRY_TYPES),
      size: z.int().nonnegative(),
      mode: z.int().min(0).max(0o7777),
      mtimeUs: z.number(),
      sha256: sha256Schema.optional(),
      target: z.string().optional(),
      sameAs: z.string().optional(),
      signature: z.string().optional(),
    }),
  ),
});

/** A part and its entries, in the order of the archive. */
export type IndexedPart = z.infer<typeof indexedPartSchema>;

/** Writes a JSON array with one part per line, so that no reader has to hold all of it. */
export class IndexWriter {
  private separator = '';

  constructor(private readonly file: HashedFile) {
    this.write('[');
  }

  add(part: IndexedPart): void {
    this.write(`${this.separator}\n${JSON.stringify(part)}`);
    this.separator = ',';
  }

  end(): void {
    this.write('\n]\n');
  }

  private write(text: string): void {
    this.file.write(gzipMember(Buffer.from(text), true));
  }
}

/** The snapshot's parts, one at a time. Relay's snapshots have no index, so their archive is read. */
export async function* readIndex({
  folder,
  index,
  parts,
}: StoredSnapshot): AsyncGenerator<IndexedPart> {
  if (!index) {
    for (const { file } of parts)
      yield { file, mtimeMs: 0, entries: await listArchive(join(folder, file)) };
    return;
  }
  const unlisted = new Set(parts.map(({ file }) => file));
  for await (const line of lines(gunzipFile(join(folder, index.file)))) {
    if (line === '[' || line === ']') continue;
    const part = indexedPartSchema.safeParse(parseJson(line.replace(/,$/, ''))).data;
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

/** The entries of a tar.gz, with the hash of each file. */
export async function listArchive(
  path: string,
  onBytes?: (count: number) => void,
): Promise<Entry[]> {
  const entries: Entry[] = [];
  const files = new Map<string, Entry>();
  for await (const { entry, content } of readTar(gunzipFile(path))) {
    entries.push(entry);
    if (entry.sameAs !== undefined) {
      const original = files.get(entry.sameAs);
      if (!original) throw entryRefused(entry.path, 'is a link to no file of the archive');
      Object.assign(entry, { ...original, path: entry.path });
    } else if (entry.type === 'file') {
      entry.sha256 = await sha256Of(content, async (pieces) => {
        for await (const piece of pieces) onBytes?.(piece.length);
      });
      files.set(entry.path, entry);
    }
  }
  return entries;
}
