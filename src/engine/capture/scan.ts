import { type BigIntStats, lstatSync, readdirSync, readlinkSync, statSync } from 'node:fs';
import { type Entry, parentOf } from '../archive/entry.js';
import { SCRATCH_PREFIX } from '../cell-layout.js';
import { CodedError } from '../errors.js';
import { describeEntry, type Finding, readFailure } from './live-file.js';

export interface Scan {
  /** By path; parents come before their children. */
  entries: Map<string, Entry>;
  findings: Finding[];
}

/** Lists what lies in the Cell's `directories`. Those may be links themselves; no link inside is followed. */
export function scanCell(root: string, directories: readonly string[]): Scan {
  const scanner = new Scanner(root);
  for (const directory of directories) scanner.visitTopDirectory(directory);
  return { entries: scanner.entries, findings: scanner.findings };
}

class Scanner {
  readonly entries = new Map<string, Entry>();
  readonly findings: Finding[] = [];
  private readonly firstNames = new Map<string, string>();

  constructor(private readonly root: string) {}

  visitTopDirectory(name: string): void {
    const path = `${this.root}/${name}`;
    if (!lstatSync(path, { throwIfNoEntry: false })) return;
    const stats = statSync(path, { bigint: true, throwIfNoEntry: false });
    // Saving it as empty would pass an unmounted volume off as a good backup.
    if (!stats) {
      throw new CodedError(
        'failed',
        'DIRECTORY_UNAVAILABLE',
        `${name} is a link to a place that does not exist. Is its volume mounted?`,
      );
    }
    if (stats.isDirectory()) this.addDirectory(name, stats);
    else
      this.findings.push({
        path: name,
        problem: 'is not a directory and was skipped',
        unsaved: true,
      });
  }

  private addDirectory(path: string, stats: BigIntStats): void {
    const names = readdirSync(`${this.root}/${path}`).sort();
    this.entries.set(path, describeEntry(path, 'directory', stats));
    const isTop = parentOf(path) === '';
    for (const name of names) {
      if (!(isTop && name.startsWith(SCRATCH_PREFIX))) this.visit([path, name].join('/'));
    }
  }

  private visit(path: string): void {
    try {
      this.add(path, lstatSync(`${this.root}/${path}`, { bigint: true }));
    } catch (error) {
      const finding = readFailure(path, error);
      // Node decodes such a name with replacement characters, under which it is not found.
      const undecodable = {
        path,
        problem: 'has a name that is not UTF-8 and was skipped',
        unsaved: true,
      };
      this.findings.push(path.includes('\uFFFD') ? undecodable : finding);
    }
  }

  private add(path: string, stats: BigIntStats): void {
    if (stats.isDirectory()) {
      this.addDirectory(path, stats);
    } else if (stats.isSymbolicLink()) {
      this.entries.set(path, {
        ...describeEntry(path, 'symlink', stats),
        target: readlinkSync(`${this.root}/${path}`),
      });
    } else if (stats.isFile()) {
      const entry = describeEntry(path, 'file', stats);
      if (stats.nlink > 1n) entry.sameAs = this.earlierName(path, stats);
      this.entries.set(path, entry);
    } else {
      this.findings.push({ path, problem: 'is a pipe, a socket or a device and was skipped' });
    }
  }

  private earlierName(path: string, { dev, ino }: BigIntStats): string | undefined {
    const file = [dev, ino].join(':');
    const first = this.firstNames.get(file);
    if (!first) this.firstNames.set(file, path);
    return first;
  }
}
