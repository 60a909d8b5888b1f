import { lstat, opendir, readdir } from 'node:fs/promises';
import { join } from 'node:path';
import type { EntryType } from '../archive/entry.js';
import {
  canBeIncluded,
  excludingPattern,
  type SaveRules,
  topLevelNames,
} from '../capture/rules.js';

/** Something at the top of the Cell that no snapshot holds. */
export interface Uncovered {
  name: string;
  type: EntryType;
  sizeBytes: number;
  /** False if it holds more than was measured. */
  sizeIsComplete: boolean;
}

const MAX_LISTED = 100;

/** `.keyfile` goes into bundles and vaults only, so that the snapshots beside it open no secret. */
const NOT_DATA = /^(\.keyfile|lost\+found|damaged-\d{4}-.*Z)$/;

/**
 * What neither `include` nor `exclude` mentions, and so is left out without anyone having chosen it.
 * @param budget How many files may be looked at, in all.
 */
export async function findUncovered(
  root: string,
  rules: SaveRules,
  budget = Infinity,
): Promise<Uncovered[]> {
  const covered = new Set(topLevelNames(rules));
  const patternFor = excludingPattern(rules);
  const found = (await readdir(root, { withFileTypes: true }))
    .flatMap((entry): Pick<Uncovered, 'name' | 'type'>[] => {
      const type = entry.isDirectory() ? 'directory' : entry.isSymbolicLink() ? 'symlink' : 'file';
      return type === 'file' && !entry.isFile() ? [] : [{ name: entry.name, type }];
    })
    .filter(({ name }) => !covered.has(name) && canBeIncluded(name) && !NOT_DATA.test(name))
    .filter(({ name, type }) => patternFor(name, type) === undefined)
    .sort((a, b) => (a.name < b.name ? -1 : 1))
    .slice(0, MAX_LISTED);
  return Promise.all(
    found.map(async (entry) => ({
      ...entry,
      ...(await measure(join(root, entry.name), budget / found.length)),
    })),
  );
}

async function measure(
  top: string,
  budget: number,
): Promise<Pick<Uncovered, 'sizeBytes' | 'sizeIsComplete'>> {
  const size = { sizeBytes: 0, sizeIsComplete: true };
  let left = budget;
  const visit = async (path: string): Promise<void> => {
    const stats = await lstat(path);
    if (stats.isFile()) size.sizeBytes += stats.size;
    if (!stats.isDirectory()) return;
    for await (const { name } of await opendir(path)) {
      if (--left < 0) {
        giveUp();
        break;
      }
      await visit(join(path, name)).catch(giveUp);
    }
  };
  const giveUp = () => void (size.sizeIsComplete = false);
  await visit(top).catch(giveUp);
  return size;
}
