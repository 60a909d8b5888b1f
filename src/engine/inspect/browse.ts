import { rmSync } from 'node:fs';
import { basename } from 'node:path';
import type { Entry } from '../archive/entry.js';
import type { CellLayout } from '../cell-layout.js';
import { CodedError } from '../errors.js';
import { scratchPath } from '../io/durable.js';
import { readIndex } from '../format/file-index.js';
import { openSnapshot } from '../format/stored-snapshot.js';
import { writeEntries } from '../format/write-entries.js';
import { Progress } from '../progress.js';
import { uploadNames } from './upload-names.js';

export interface FileQuery {
  prefix?: string;
  search?: string;
  limit: number;
  offset: number;
}

export interface ListedFile extends Entry {
  originalName?: string;
}

const folded = (text: string) => text.normalize('NFC').toLowerCase();

/** A page of the snapshot's files and links, in path order. */
export async function listFiles(
  cell: CellLayout,
  folder: string,
  { prefix = '', search = '', limit, offset }: FileQuery,
): Promise<{ entries: ListedFile[]; total: number }> {
  const snapshot = await openSnapshot(folder);
  const names = await uploadNames(cell, snapshot);
  const sought = folded(search);
  const matches = ({ type, path }: Entry) =>
    type !== 'directory' &&
    path.startsWith(prefix) &&
    [path, names.get(path) ?? ''].some((text) => folded(text).includes(sought));
  const found: Entry[] = [];
  for await (const { entries } of readIndex(snapshot)) {
    for (const entry of entries) if (matches(entry)) found.push(entry);
  }
  found.sort((a, b) => (a.path < b.path ? -1 : 1));
  const page = found.slice(offset, offset + limit);
  return {
    entries: page.map((entry) => ({ ...entry, originalName: names.get(entry.path) })),
    total: found.length,
  };
}

/** Unpacks one file, reading only its part, and checks it. The caller removes the copy. */
export async function extractFile(
  cell: CellLayout,
  folder: string,
  path: string,
): Promise<{ copy: string; size: number; name: string }> {
  const snapshot = await openSnapshot(folder);
  for await (const { file, entries } of readIndex(snapshot)) {
    const entry = entries.find((candidate) => candidate.path === path && candidate.type === 'file');
    if (!entry) continue;
    const copy = scratchPath(cell.state, 'download');
    try {
      const wanted = { part: file, entry: { ...entry, mode: 0o600 }, destination: copy };
      await writeEntries(snapshot, [wanted], new Progress());
      const names = path.startsWith('uploads/') ? await uploadNames(cell, snapshot) : undefined;
      return { copy, size: entry.size, name: basename(names?.get(path) ?? path) };
    } catch (error) {
      rmSync(copy, { force: true });
      throw error;
    }
  }
  throw new CodedError('not_found', 'FILE_NOT_FOUND', 'File not found');
}
