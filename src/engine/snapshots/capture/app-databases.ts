import { statSync } from 'node:fs';
import { join } from 'node:path';

import { hasCode } from '../../base/errors.js';
import { hashFile, withFile } from '../../base/io/blocks.js';
import { makeDirectory, removeTree, scratchPath } from '../../base/io/durable.js';
import { copyCommitted } from '../../base/sqlite/committed-copy.js';
import { removeDatabase } from '../../base/sqlite/database-file.js';
import type { Integrity } from '../../base/sqlite/integrity.js';
import { scrubDatabase } from '../../base/sqlite/scrub.js';
import { pageSizeOf } from '../../base/sqlite/side-files.js';
import { type Entry, topDirectoryOf } from '../../base/archive/entry.js';
import { hashContent, storePageHashes } from '../format/page-hashes.js';
import { describeDatabase } from '../format/parts.js';
import { asFault } from '../format/stored-snapshot.js';
import type { Base } from './bases.js';
import { Draft, PartSet } from './draft.js';
import { type EarlierFile, EarlierFiles } from './earlier-files.js';
import {
  neverStill,
  OpenFile,
  readFailure,
  type Source,
  UNREADABLE_CODES,
  type Warning,
} from './live-file.js';
import { saveDatabaseFile } from './save-database.js';

/** Copies are packed once they come to this much, so that few lie on the disk at a time. */
const BATCH_BYTES = 32 * 1024 * 1024;

/**
 * A base and a log take three stored files, and three more for each change, which is 16 KiB of disk
 * with their lines in the manifest. A smaller database costs less when all of it is stored again.
 */
const MIN_PAGED_BYTES = 64 * 1024;

const FINDING = 'is a SQLite database that ';

/**
 * Saves each SQLite file among a Cell's files from a checked copy of one committed state. It becomes a
 * base and a log of pages, as the Cell's own database does. Only the tiny ones go to `pack`.
 */
export async function packDatabases(
  source: Source,
  databases: Entry[],
  draft: Draft,
  set: PartSet,
  earlier: EarlierFiles,
  pack: (copies: Source, entries: Entry[]) => Promise<void>,
): Promise<void> {
  while (databases.length > 0) {
    const folder = scratchPath(draft.folder, 'databases');
    await makeDirectory(folder, 0o700);
    const [copies, entries] = [new Map<string, string>(), [] as Entry[]];
    for (let bytes = 0, next; bytes < BATCH_BYTES && (next = databases.pop());) {
      const copy = join(folder, String(entries.length));
      const entry = await copyOne(source, next, copy, draft, set.warnings);
      if (!entry) continue;
      const pageSize = entry.size >= MIN_PAGED_BYTES ? withFile(copy, 'r', pageSizeOf) : undefined;
      if (pageSize && entry.size % pageSize === 0) {
        entry.sha256 = hashFile(copy, (count) => draft.progress.advance(count)).sha256;
        const base = await asBase(earlier.ofDatabase(entry), pageSize, draft, set);
        const database = await saveDatabaseFile(draft, copy, pageSize, {
          base,
          repack: source.repack,
        });
        const described = describeDatabase(draft.folder, entry, database);
        set.add(described.part, [described.entry]);
        removeDatabase(copy);
        continue;
      }
      copies.set(entry.path, copy);
      entries.push(entry);
      bytes += entry.size;
    }
    await pack({ root: source.root, isCopy: true, copies }, entries);
    await removeTree(folder);
  }
}

/** A database that format 4 stored as a plain file gets page hashes here, and so becomes a base. */
async function asBase(
  file: EarlierFile | undefined,
  pageSize: number,
  draft: Draft,
  set: PartSet,
): Promise<Base | undefined> {
  if (!file) return undefined;
  const { base, size, pieces = [], database } = file;
  if (database) return { ...base, database: { ...database, sizeBytes: size } };
  if (pieces.some(({ contentBytes }) => contentBytes % pageSize !== 0)) return undefined;
  let hashes;
  try {
    hashes = hashContent(base.folder, { size, pieces }, pageSize, () => draft.progress.advance(0));
  } catch (error) {
    return void asFault(error);
  }
  await draft.share(base.folder, pieces);
  const baseHashes = storePageHashes(draft.folder, hashes);
  return { ...set.asBase(), database: { pageSize, base: pieces, baseHashes, sizeBytes: size } };
}

async function copyOne(
  source: Source,
  scanned: Entry,
  copy: string,
  { progress }: Draft,
  warnings: Warning[],
): Promise<Entry | undefined> {
  const file = OpenFile.open(source, scanned);
  if (!(file instanceof OpenFile)) return void warnings.push(file);
  const { entry, fd } = file;
  const { path } = entry;
  try {
    const found = await copyCommitted({
      path: `${source.root}/${path}`,
      fd,
      copy,
      alone: source.isCopy,
      onBlock: () => progress.advance(0),
    });
    if (!found) return void warnings.push(neverStill(path));
    warnings.push(...describeFindings(path, found));
    if (source.repack && mayBeScrubbed(path)) scrubDatabase(copy);
    return { ...entry, size: statSync(copy).size };
  } catch (error) {
    // Its log cannot be read, and the file alone is not the database.
    if (!hasCode(error, ...UNREADABLE_CODES)) throw error;
    return void warnings.push(readFailure(path, error));
  } finally {
    file.close();
  }
}

/** An upload is somebody's document, which comes back byte for byte. */
export const mayBeScrubbed = (path: string) => topDirectoryOf(path) !== 'uploads';

function describeFindings(path: string, { problems: [damage], warnings }: Integrity): Warning[] {
  const texts = damage
    ? [`is damaged, and was saved as it is: ${damage.replace(/\s+/g, ' ')}`]
    : warnings;
  return texts.map((text) => ({ path, problem: FINDING + text }));
}

/** What the checks found, among a manifest's warnings. It holds for as long as the content is shared. */
export function findingsAmong(texts: string[]): Warning[] {
  return texts.flatMap((text) => {
    const at = text.indexOf(` ${FINDING}`);
    return at < 0 ? [] : { path: text.slice(0, at), problem: text.slice(at + 1) };
  });
}
