import { readAt, withFile } from '../io/blocks.js';
import { databaseBytes, withDatabase } from './database-file.js';
import { cellOffsets, rowidOf } from './page-format.js';

// Two states of a database share most of their pages, and comparing pages is far cheaper than comparing
// rows. A leaf that a table has on both sides holds the same rows, if it and the pages that it overflows
// into are the same bytes. So only the rowids of the other leaves can differ.

export type RowidRange = [low: bigint, high: bigint];

const COMPARED_BYTES = 256 * 1024;

/**
 * By table, the ranges outside which no row differs. A table that is not listed may differ anywhere.
 * @param earlier Like `later`, a copy that has no log, and that nobody has open.
 */
export function changedRanges(earlier: string, later: string): Map<string, RowidRange[]> {
  const ranges = new Map<string, RowidRange[]>();
  const [before, after] = [layoutOf(earlier), layoutOf(later)];
  const { pageSize } = after;
  if (before.pageSize !== pageSize) return ranges;
  const changed = differingPages(earlier, later, after);
  const now = readTrees(
    later,
    [...after.roots.keys()].filter((name) => before.roots.has(name)),
    changed,
  );
  const touched = [...now].filter(
    ([name, { isTouched }]) => isTouched || before.roots.get(name) !== after.roots.get(name),
  );
  const old = readTrees(
    earlier,
    touched.map(([name]) => name),
    changed,
  );
  for (const [name, { leaves }] of now) {
    const oldLeaves = old.get(name)?.leaves ?? leaves;
    const differs = (page: number) => leaves.get(page) !== 'same' || !oldLeaves.has(page);
    ranges.set(name, [
      ...rangesOf(earlier, pageSize, [...oldLeaves.keys()].filter(differs)),
      ...rangesOf(later, pageSize, [...leaves.keys()].filter(differs)),
    ]);
  }
  return ranges;
}

/** Only ordinary tables with a rowid have their root listed. */
function layoutOf(path: string) {
  const ROOTS = `SELECT name, rootpage FROM sqlite_schema AS s JOIN pragma_table_list AS t USING (name)
    WHERE s.type = 'table' AND t.type = 'table' AND NOT t.wr`;
  return withDatabase(path, (db) => ({
    pageSize: db.pragma('page_size', { simple: true }) as number,
    bytes: databaseBytes(db),
    roots: new Map(db.prepare<[], [string, number]>(ROOTS).raw().all()),
  }));
}

/** The pages of `later` that `earlier` lacks or has otherwise. */
function differingPages(
  earlier: string,
  later: string,
  { pageSize, bytes }: ReturnType<typeof layoutOf>,
): Set<number> {
  const pages = new Set<number>();
  const [one, other] = [Buffer.allocUnsafe(COMPARED_BYTES), Buffer.allocUnsafe(COMPARED_BYTES)];
  withFile(earlier, 'r', (before) =>
    withFile(later, 'r', (after) => {
      for (let start = 0; start < bytes; start += COMPARED_BYTES) {
        const [old, now] = [readAt(before, one, start), readAt(after, other, start)];
        if (old.equals(now)) continue;
        for (let at = 0; at < now.length; at += pageSize)
          if (!old.subarray(at, at + pageSize).equals(now.subarray(at, at + pageSize)))
            pages.add((start + at) / pageSize + 1);
      }
    }),
  );
  return pages;
}

interface Tree {
  /** Whether any of its pages has changed. */
  isTouched: boolean;
  leaves: Map<number, 'same' | 'changed'>;
}

function readTrees(path: string, tables: string[], changed: Set<number>): Map<string, Tree> {
  return withDatabase(path, (db) => {
    // In this order, a leaf is followed by the pages that it overflows into.
    const pages = db
      .prepare<[string], [number, string]>(
        'SELECT pageno, pagetype FROM dbstat WHERE name = ? ORDER BY name, path',
      )
      .raw();
    const read = (table: string) => {
      const tree: Tree = { isTouched: false, leaves: new Map() };
      let leaf = 0;
      for (const [page, type] of pages.all(table)) {
        if (type === 'leaf') tree.leaves.set((leaf = page), 'same');
        if (!changed.has(page)) continue;
        tree.isTouched = true;
        if (type === 'leaf' || type === 'overflow') tree.leaves.set(leaf, 'changed');
      }
      return tree;
    };
    return new Map(tables.map((table) => [table, read(table)]));
  });
}

function rangesOf(path: string, pageSize: number, leaves: number[]): RowidRange[] {
  const buffer = Buffer.allocUnsafe(pageSize);
  return withFile(path, 'r', (fd) =>
    leaves.flatMap((number): RowidRange[] => {
      const page = readAt(fd, buffer, (number - 1) * pageSize);
      const cells = cellOffsets(page, 8);
      const [first, last] = [cells[0], cells.at(-1)];
      return first && last ? [[rowidOf(page, first), rowidOf(page, last)]] : [];
    }),
  );
}
