import { createReadStream } from 'node:fs';
import { stat } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import type { Command } from 'commander';
import prettyBytes from 'pretty-bytes';
import { CodedError, hasCode, ignoring } from '../../engine/base/errors.js';
import { writeDurably } from '../../engine/base/io/durable.js';
import { pathExists, resolveUserPath } from '../../engine/base/io/paths.js';
import { Progress } from '../../engine/base/progress.js';
import { BACKUP_SETTINGS, type BackupSettings } from '../../engine/policy/settings.js';
import type { SnapshotList, SnapshotView } from '../../engine/snapshots/index.js';
import { withCellNamed } from '../config.js';
import { type Cell, openCell } from '../open-cell.js';
import { addCommand, addRetentionFlags } from '../options.js';
import type { Wire } from '../server-client.js';
import {
  describePlan,
  type JsonFlag,
  localTime,
  print,
  printable,
  table,
  warningLines,
  withProgressBar,
} from '../terminal.js';

export type Snapshot = Wire<SnapshotView>;

export const LATEST = 'latest';
export const ID_HELP = `its id, the start of its id, or "${LATEST}"`;

/** Returns the group, to which `restore.ts` adds the commands that get something back. */
export function addSnapshotCommands(program: Command): Command {
  const group = program.command('snapshot').description('take, check, restore and move snapshots');

  addCommand(group, 'create', 'take a snapshot')
    .option('--label <text>', 'a name for it')
    .option('--repack', 'hold no byte of a deleted or replaced file or row')
    .action(create);
  addCommand(group, 'list', 'list the snapshots, newest first').action(list);
  addCommand(group, 'verify', 'check every hash and the database; exits 1 on damage')
    .argument('[snapshot]', ID_HELP, LATEST)
    .action(verify);
  addRetentionFlags(
    addCommand(group, 'retention', 'show what retention keeps and removes, and why'),
    BACKUP_SETTINGS,
  ).action(retention);
  addCommand(group, 'delete', 'delete a snapshot').argument('<snapshot>', ID_HELP).action(remove);
  addCommand(group, 'export', 'write a snapshot as one tar')
    .argument('[snapshot]', ID_HELP, LATEST)
    .option('-o, --out <path>', 'a new file, a directory, or - for standard output', '.')
    .action(exportSnapshot);
  addCommand(group, 'import', 'verify an exported snapshot and add it to the Cell')
    .argument('<file>', 'the tar, or - for standard input')
    .action(importSnapshot);
  return group;
}

function create(flags: JsonFlag & { label?: string; repack?: boolean }, command: Command) {
  const { label = '', repack } = flags;
  return openCell(command, { database: 'usable' }, async (cell) => {
    const snapshot = await cell.showingProgress('snapshot', () =>
      cell.call.snapshots.create({ label, type: 'manual', repack }),
    );
    print(flags, snapshot, () => describeNew('Took', snapshot));
  });
}

function list(flags: JsonFlag, command: Command) {
  return openCell(command, { database: 'rescuable' }, async ({ call }) =>
    print(flags, await call.snapshots.list(), (all) =>
      all.snapshots.length > 0
        ? describeList(all)
        : withCellNamed(command, 'No snapshots yet. Take one with: relay-ops snapshot create'),
    ),
  );
}

function verify(name: string, flags: JsonFlag, command: Command) {
  return openCell(command, { database: 'rescuable' }, async (cell) => {
    const snapshot = await findSnapshot(cell, name);
    const result = await cell.showingProgress('snapshot-verify', () =>
      cell.call.snapshots.verify(snapshot.id),
    );
    print(flags, result, ({ ok, problems, warnings = [] }) =>
      [
        `Snapshot ${nameOf(snapshot)} is ${ok ? 'good.' : 'DAMAGED:'}`,
        ...problems.map(printable),
        ...warningLines(warnings),
      ].join('\n  '),
    );
    if (!result.ok) process.exitCode = 1;
  });
}

function retention({ json, ...changes }: JsonFlag & Partial<BackupSettings>, command: Command) {
  return openCell(command, { database: 'rescuable' }, async ({ call }) => {
    const plan = await call.retention.preview(changes);
    const { snapshots } = await call.snapshots.list();
    const times = new Map(snapshots.map(({ id, createdAt }) => [id, localTime(createdAt)]));
    print({ json }, plan, () => describePlan(plan, (id) => `${id}  ${times.get(id) ?? ''}`));
  });
}

function remove(name: string, flags: JsonFlag, command: Command) {
  return openCell(command, { database: 'rescuable' }, async (cell) => {
    const snapshot = await findSnapshot(cell, name);
    await cell.audited(`snapshot delete ${snapshot.id}`).snapshots.delete(snapshot.id);
    print(flags, { success: true }, () => `Deleted snapshot ${nameOf(snapshot)}.`);
  });
}

function exportSnapshot(name: string, flags: JsonFlag & { out: string }, command: Command) {
  return openCell(command, { here: true, database: 'rescuable' }, async (cell) => {
    const { id, filePath } = await findSnapshot(cell, name);
    const file = flags.out === '-' ? undefined : await newFile(flags.out, basename(filePath));
    const { sizeBytes, content } = await cell.engine.reader.archive(id);
    try {
      if (file === undefined) {
        await pipeline(content, process.stdout).catch((error: unknown) => {
          if (!hasCode(error, 'EPIPE')) throw error;
          // A shell gives this to a program that SIGPIPE ended. Half an export is no success.
          process.exitCode = 141;
        });
        return;
      }
      const progress = new Progress();
      progress.begin('downloading', sizeBytes);
      await withProgressBar(
        () => progress.read(),
        () => writeDurably(file, progress.count(content)),
      );
      print(flags, { id, file, sizeBytes }, () => `Wrote ${file} (${prettyBytes(sizeBytes)}).`);
    } finally {
      content.destroy();
    }
  });
}

async function newFile(typed: string, folderName: string): Promise<string> {
  const out = resolveUserPath(typed);
  const isDirectory = (await stat(out).catch(ignoring('ENOENT')))?.isDirectory();
  const file = isDirectory ? join(out, `${folderName}.tar`) : out;
  if (!pathExists(file)) return file;
  throw new CodedError(
    'conflict',
    'FILE_EXISTS',
    `${file} exists already, and is not overwritten.`,
  );
}

async function importSnapshot(path: string, flags: JsonFlag, command: Command) {
  const file = resolveUserPath(path);
  if (path !== '-' && !(await stat(file).catch(ignoring('ENOENT')))?.isFile())
    throw new CodedError('not_found', 'FILE_NOT_FOUND', `There is no file at ${file}.`);
  const needs = { here: true, database: 'rescuable', ifMissing: 'create' } as const;
  await openCell(command, needs, async (cell) => {
    const archive = path === '-' ? process.stdin : createReadStream(file);
    const { snapshots } = cell.audited(`snapshot import ${path}`);
    const snapshot = await cell
      .showingProgress('snapshot-import', () => snapshots.import((receive) => receive(archive)))
      .finally(() => archive.destroy());
    print(flags, snapshot, () => describeNew('Imported', snapshot));
  });
}

/** Finds a snapshot by its id, by the start of its id, or as `latest`. */
export async function findSnapshot({ call }: Cell, name: string): Promise<Snapshot> {
  const { snapshots, latestId } = await call.snapshots.list();
  const wanted = name.trim().toLowerCase();
  const [match, other] = snapshots.filter(({ id }) =>
    wanted === LATEST ? id === latestId : wanted && id.toLowerCase().startsWith(wanted),
  );
  if (!match) {
    const hint = snapshots.some(({ damaged }) => damaged)
      ? ' There is no good backup here. The timeline (--at) or a vault (vault fetch) may have what the damaged ones lack.'
      : ' Name a safety snapshot, or one from elsewhere, by its id.';
    throw new CodedError(
      'not_found',
      'SNAPSHOT_NOT_FOUND',
      `No snapshot matches "${name}".${wanted === LATEST ? hint : ''} See: relay-ops snapshot list`,
    );
  }
  if (other)
    throw new CodedError(
      'invalid',
      'SNAPSHOT_AMBIGUOUS',
      `Both ${match.id} and ${other.id} start with "${name}".`,
    );
  return match;
}

export function nameOf({ id, label, createdAt }: Snapshot): string {
  return `${id} ("${printable(label)}", ${localTime(createdAt)})`;
}

function describeNew(verb: string, snapshot: Snapshot): string {
  const { fileCount, sizeBytes, addedBytes, warnings } = snapshot;
  return [
    `${verb} snapshot ${nameOf(snapshot)}`,
    `${fileCount} files, ${prettyBytes(sizeBytes)}, of which ${prettyBytes(addedBytes)} is new on the disk.`,
    ...warningLines(warnings),
  ].join('\n');
}

function stateOf({ status, damaged, verifiedAt, pinned, imported }: Snapshot): string {
  const health = damaged ? 'DAMAGED' : verifiedAt ? 'verified' : status;
  return [health, pinned && 'pinned', imported && 'imported'].filter(Boolean).join(', ');
}

function describeList({ snapshots, totalBytes, snapshotCount }: Wire<SnapshotList>): string {
  const rows = snapshots.map((snapshot) => [
    snapshot.id,
    localTime(snapshot.createdAt),
    snapshot.type,
    stateOf(snapshot),
    snapshot.fileCount,
    prettyBytes(snapshot.sizeBytes),
    snapshot.label,
  ]);
  const listing = table(['ID', 'TAKEN', 'TYPE', 'STATE', 'FILES', 'SIZE', 'LABEL'], rows);
  return `${listing}\n${snapshotCount} snapshot(s), using ${prettyBytes(totalBytes)} together.`;
}
