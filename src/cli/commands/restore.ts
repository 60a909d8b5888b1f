import type { Command } from 'commander';
import prettyBytes from 'pretty-bytes';
import { CodedError, hasCode, messageOf } from '../../engine/base/errors.js';
import { parseJson } from '../../engine/base/io/json-file.js';
import { resolveUserPath } from '../../engine/base/io/paths.js';
import { commandText } from '../../engine/policy/command-text.js';
import { kindOfTable, RECORD_KINDS } from '../../engine/policy/records.js';
import { timeIn } from '../../engine/policy/row-words.js';
import type { ItemReport, Items, ItemsResult, Resolution } from '../../engine/restore/index.js';
import type {
  DeletedRecord,
  History,
  RowDiff,
  SnapshotDiff,
  TableDiff,
} from '../../engine/snapshots/index.js';
import { commandConfig } from '../config.js';
import { type Cell, type EngineCalls, type Needs, openCell } from '../open-cell.js';
import { addCommand, repeated, rootAsOption } from '../options.js';
import { toWire, type Wire } from '../server-client.js';
import {
  describeRepairedPaths,
  type JsonFlag,
  localTime,
  print,
  printable,
  requireYes,
  table,
  talkTo,
  warningLines,
} from '../terminal.js';
import { findSnapshot, ID_HELP, LATEST, nameOf, type Snapshot } from './snapshot.js';

export const AT_HELP = 'in place of a snapshot: a moment of the timeline, such as "10 minutes ago"';
const NOTHING_CHANGED = 'This was a dry run, so nothing was changed.';
const PREVIEW_PATHS = 15;
const ROWS_SHOWN = 1000;

interface Flags extends JsonFlag {
  at?: string;
}

export interface ChangeFlags extends JsonFlag {
  dryRun?: boolean;
  yes?: boolean;
}

interface RestoreFlags extends Flags, ChangeFlags {
  record?: Items['records'];
  path?: string[];
  document?: string[];
  table?: string[];
  row?: Items['rows'];
  cancelTasks?: boolean;
}

/** These are the commands that get something back out of a snapshot or a moment. */
export function addRestoreCommands(group: Command): void {
  addCommand(group, 'find', 'find files and documents in all snapshots, deleted ones too')
    .argument('[text]', 'a part of a path, or of an upload’s original name')
    .option('--path <path>', 'list the versions of this file')
    .option('--deleted', 'list the documents that the Cell no longer has')
    .action(find);
  addCommand(group, 'diff', 'show what a restore would change')
    .argument('[snapshot]', `${ID_HELP}, which is the default`)
    .option('--at <time>', AT_HELP)
    .option('--against <snapshot>', 'another snapshot to compare with', 'live')
    .option('--table <name>', 'show the rows of this table that differ')
    .action(diff);
  addCommand(
    group,
    'restore',
    'bring back single items, or the whole Cell, also when its database is damaged',
  )
    .argument('[snapshot]', ID_HELP)
    .option('--at <time>', AT_HELP)
    .option(
      '--path <path>',
      'only this file or folder; may be repeated, like the next four',
      repeated,
    )
    .option('--document <id>', 'only this document, with its file', repeated)
    .option('--row <table:key>', 'only this row; write a compound key as JSON', parseRow)
    .option('--table <name>', 'only this table, as it was', repeated)
    .option(
      '--record <kind:id>',
      'only this record, such as table:ID, as it was and with all that it held',
      parseRecord,
    )
    .option('--dry-run', 'show what would change, and change nothing')
    .option('--cancel-tasks', 'cancel running tasks, which bar a whole restore')
    .option('-y, --yes', 'skip the preview and the question')
    .action(restore);
  addCommand(group, 'extract', 'write a whole Cell, or some paths, into a new folder')
    .argument('[snapshot]', ID_HELP)
    .requiredOption('--to <dir>', 'a missing or empty directory')
    .option('--at <time>', AT_HELP)
    .option('--path <path>', 'only this file or folder; may be repeated', repeated)
    .addOption(rootAsOption())
    .action(extract);
}

async function find(
  search: string | undefined,
  flags: JsonFlag & { path?: string; deleted?: boolean },
  command: Command,
) {
  const deleted = flags.deleted ? 'documents' : undefined;
  const query = { search, path: flags.path, deleted, limit: Infinity, offset: 0 } as const;
  const { items, unsearched, records } = await openCell(
    command,
    { here: true },
    async ({ engine }) => {
      const files = await engine.reader.history(query);
      const asksForRecords = files.total === 0 && search !== undefined && !flags.json;
      // Only a live database that can be read tells what was deleted.
      const found = asksForRecords
        ? await engine.reader.deletedRecords(query).catch(() => undefined)
        : undefined;
      return { ...files, records: toWire(found?.items ?? []) };
    },
  );
  const undelete = (...name: string[]) =>
    commandText(['undelete', ...name], commandConfig(command).cell.root);
  print(flags, items, () => {
    if (items.length > 0) return describeFound(items);
    if (!records[0])
      return `Nothing matches among the files. For the deleted records, see: ${undelete()}`;
    return `No file matches, but these deleted records do:\n${describeDeleted(records)}\nTo bring one back: ${undelete(records.length === 1 ? records[0].id : 'ID')}`;
  });
  if (unsearched.length > 0)
    console.error(
      `Warning: these snapshots are damaged, and were not searched in full: ${unsearched.join(', ')}`,
    );
}

async function diff(
  given: string | undefined,
  flags: Flags & { against: string; table?: string },
  command: Command,
) {
  const name = given ?? (flags.at === undefined ? LATEST : undefined);
  await withSnapshot(command, { database: 'rescuable' }, name, flags, async (cell, { id }) => {
    const { reader } = cell.call;
    const live = flags.against === 'live';
    const against = live ? flags.against : (await findSnapshot(cell, flags.against)).id;
    if (flags.table === undefined) {
      const result = await reader.diff(id, against);
      print(flags, result, () => describeDiff(result, live ? 'NOW' : 'IN THE OTHER'));
      return;
    }
    const query = { table: flags.table, limit: ROWS_SHOWN, offset: 0 };
    const rows = await reader.diffTable(id, against, query);
    print(flags, rows, () => describeRows(rows, live ? 'now' : 'in the other'));
  });
}

async function restore(given: string | undefined, flags: RestoreFlags, command: Command) {
  const { path: paths, document: documents, table: tables, row: rows, record: records } = flags;
  const items = { paths, documents, tables, rows, records };
  const inPart = Object.values(items).some((list) => list !== undefined);
  const needs = { database: inPart ? 'usable' : 'rescuable' } as const;
  await withSnapshot(command, needs, given, flags, (cell, snapshot) =>
    inPart ? restoreItems(cell, snapshot, items, flags) : restoreWhole(cell, snapshot, flags),
  );
}

export async function restoreWhole(
  cell: Cell,
  snapshot: Snapshot,
  flags: RestoreFlags,
): Promise<void> {
  const { rescue } = cell;
  const talk = talkTo(flags);
  if (rescue)
    talk.write(
      `The database cannot be used (${printable(rescue.damage)}). A restore sets its files aside, so all its tables count as empty here.\n`,
    );
  if (flags.dryRun) {
    const preview = { dryRun: true, ...(await cell.call.reader.diff(snapshot.id, 'live')) };
    print(
      flags,
      preview,
      () => `${heading(snapshot)}\n${describeDiff(preview, 'NOW')}\n${NOTHING_CHANGED}`,
    );
    return;
  }

  const result = await confirming(flags, {
    preview: () => cell.call.reader.diff(snapshot.id, 'live'),
    describe: (preview) => `${heading(snapshot)}\n${describeDiff(preview, 'NOW', PREVIEW_PATHS)}`,
    question: ({ runningTasks: { length } }) =>
      length > 0 ? `Cancel the ${length} running task(s) and restore?` : 'Restore?',
    carryOut: (agreed) => {
      const cancelTasks = Boolean(flags.cancelTasks) || Boolean(agreed?.runningTasks.length);
      const { restores } = cell.audited(
        `snapshot restore ${snapshot.id}${cancelTasks ? ' --cancel-tasks' : ''}`,
      );
      return cell.showingProgress('restore', () =>
        restores.restore(snapshot.id, { cancelTasks, previewToken: agreed?.previewToken }),
      );
    },
  });
  const setAsideIn = await rescue?.finish();
  if (result.unchanged) {
    print(flags, result, () => nothingToDo(snapshot));
    return;
  }
  print(
    flags,
    { ...result, setAsideIn },
    ({ preRestoreSnapshotId, cancelledTasks = [], warnings = [] }) =>
      [
        `Restored ${nameOf(snapshot)}.`,
        ...cancelledTasks.map(({ id, title }) => printable(`Cancelled task ${id} (${title}).`)),
        rescue
          ? `The files as they were are in snapshot ${preRestoreSnapshotId}.`
          : howToUndo(cell, preRestoreSnapshotId),
        ...(setAsideIn ? [`The damaged database is in ${setAsideIn}.`] : []),
        ...warningLines(warnings),
      ].join('\n'),
  );
}

function restoreItems(
  cell: Cell,
  snapshot: Snapshot,
  items: Items,
  flags: ChangeFlags,
): Promise<void> {
  return changeInPart(cell, flags, {
    heading: heading(snapshot),
    done: `Restored from ${nameOf(snapshot)}:`,
    audit: [`snapshot restore ${snapshot.id}`, items],
    request: ({ restores }, options) =>
      restores.restoreItems(snapshot.id, { ...items, ...options }),
  });
}

interface PartialChange {
  heading: string;
  done: string;
  audit: [action: string, details: object];
  request(
    calls: EngineCalls,
    options: { dryRun: boolean; previewToken?: string; conflicts?: Resolution },
  ): Promise<ItemsResult>;
}

/** Previews a partial restore of any kind, asks, and carries it out. */
export async function changeInPart(
  cell: Cell,
  flags: ChangeFlags,
  change: PartialChange,
): Promise<void> {
  try {
    await previewAndChange(cell, flags, change);
  } catch (error) {
    if (!hasCode(error, 'CHANGED_SINCE')) throw error;
    // The error names only the first few, and gives its advice in the API's terms.
    const { conflicts } = await change.request(cell.call, { dryRun: true, conflicts: 'keep' });
    talkTo(flags).write(
      `${listed('conflict:', conflicts.map(conflictText), Infinity).join('\n')}\n`,
    );
    throw new CodedError(
      'conflict',
      'CHANGED_SINCE',
      'Nothing was changed, because of these conflicts',
      {
        detail:
          'add --conflicts keep to leave them as they are, or --conflicts overwrite to take them back too.',
      },
    );
  }
}

async function previewAndChange(
  cell: Cell,
  flags: ChangeFlags,
  change: PartialChange,
): Promise<void> {
  const preview = () => change.request(cell.call, { dryRun: true });
  if (flags.dryRun) {
    print(
      flags,
      await preview(),
      (report) => `${change.heading}\n${describeItems(report)}\n${NOTHING_CHANGED}`,
    );
    return;
  }
  const result = await confirming(flags, {
    preview,
    describe: (report) => `${change.heading}\n${describeItems(report, PREVIEW_PATHS)}`,
    question: () => 'Restore?',
    carryOut: (agreed) =>
      cell.showingProgress('restore', () =>
        change.request(cell.audited(...change.audit), {
          dryRun: false,
          previewToken: agreed?.previewToken,
        }),
      ),
  });
  print(flags, result, (report) =>
    report.preRestoreSnapshotId === null
      ? 'Nothing differs, so nothing was changed.'
      : [
          change.done,
          describeItems(report, PREVIEW_PATHS, 'before'),
          `To undo it: ${commandText(['undo'], cell.config.cell.root)}`,
        ].join('\n'),
  );
}

interface Confirmation<Preview, Result> {
  preview(): Promise<Preview>;
  describe(preview: Preview): string;
  question(preview: Preview): string;
  /** With `--yes`, nothing was previewed. */
  carryOut(agreed?: Preview): Promise<Result>;
}

/** Shows a preview and asks. If more is at stake by the time of the answer, it shows that and asks again. */
export async function confirming<Preview, Result>(
  flags: JsonFlag & { yes?: boolean },
  steps: Confirmation<Preview, Result>,
): Promise<Result> {
  if (flags.yes) return steps.carryOut();
  const talk = talkTo(flags);
  for (;;) {
    const preview = await steps.preview();
    talk.write(`${steps.describe(preview)}\n`);
    await requireYes(`A safety snapshot is taken first. ${steps.question(preview)}`, talk);
    try {
      return await steps.carryOut(preview);
    } catch (error) {
      if (!hasCode(error, 'PREVIEW_OUTDATED')) throw error;
      // A pipe has given its only answer.
      if (!process.stdin.isTTY) throw error;
      talk.write(`${messageOf(error)}\n`);
    }
  }
}

const nothingToDo = (snapshot: Snapshot) =>
  `Nothing differs from ${nameOf(snapshot)}, so nothing was changed.`;

const heading = (snapshot: Snapshot) => `Restoring ${nameOf(snapshot)} changes this:`;

const howToUndo = ({ config }: Cell, id: string) =>
  `To undo it: ${commandText(['snapshot restore', id], config.cell.root)}`;

async function extract(
  given: string | undefined,
  flags: Flags & { to: string; path?: string[]; rootAs?: string },
  command: Command,
): Promise<void> {
  const target = resolveUserPath(flags.to);
  await withSnapshot(command, { here: true }, given, flags, async (cell, snapshot) => {
    const result = await cell.showingProgress('restore', () =>
      cell.call.restores.extract(snapshot.id, target, {
        paths: flags.path,
        rootAs: flags.rootAs,
      }),
    );
    print(flags, { snapshotId: snapshot.id, target, ...result }, ({ files, bytes, wholeCell }) =>
      [
        `Wrote ${wholeCell ? 'the database and ' : ''}${files} file(s), ${prettyBytes(bytes)}, of ${nameOf(snapshot)} to ${target}.`,
        ...describeRepairedPaths(result.rootPaths),
        ...(wholeCell
          ? [
              'Snapshots hold no .keyfile. If the Cell has one, copy it there, or its stored API keys cannot be read.',
            ]
          : []),
      ].join('\n'),
    );
  });
}

/** Runs `work` on the snapshot that was named, or with `--at` on one of that moment, which stays only if it is restored. */
export async function withSnapshot(
  command: Command,
  needs: Needs,
  name: string | undefined,
  { at, json }: Flags,
  work: (cell: Cell, snapshot: Snapshot) => Promise<void>,
): Promise<void> {
  const workOn = (named: string) =>
    openCell(command, needs, async (cell) => work(cell, await findSnapshot(cell, named)));
  if (at === undefined && name !== undefined) return workOn(name);
  if (at === undefined || name !== undefined)
    throw new CodedError(
      'invalid',
      'VALIDATION_FAILED',
      'Name either a snapshot, or a time with --at.',
    );
  const { describeTime, understandTime } = await import('../typed-time.js');
  const say = (line: string) => talkTo({ json }).write(`${line}\n`);
  // This changes nothing live, so it needs neither the server nor a usable database.
  const id = await openCell(command, { here: true }, async ({ engine }) => {
    const time = understandTime(at, say);
    const moment = await engine.timeline.snapshotAt(time, undefined, true);
    say(`The last moment by then is from ${describeTime(moment.momentAt ?? time)}.`);
    return moment.id;
  });
  const discard = () =>
    openCell(command, { here: true }, async ({ engine: { snapshots } }) => {
      const listed = (await snapshots.list()).snapshots;
      if (!listed.some(({ safetyFor }) => safetyFor === id)) await snapshots.delete(id);
    });
  // If it cannot be deleted now, retention removes it.
  await workOn(id).finally(() => discard().catch(() => undefined));
}

/** Parses `--row TABLE:KEY`. A key in braces is JSON. Any other is text, which SQLite fits to its column. */
function parseRow(text: string, earlier: Items['rows'] = []): Items['rows'] {
  const [, table, typed = ''] = /^([^:]+):(.*)$/s.exec(text) ?? [];
  if (table === undefined)
    throw new CodedError('invalid', 'KEY_INVALID', `Write --row as TABLE:KEY, not "${text}".`);
  return [
    ...earlier,
    { table, key: (typed.startsWith('{') ? parseJson(typed) : undefined) ?? typed },
  ];
}

function parseRecord(text: string, earlier: Items['records'] = []): Items['records'] {
  const kind = RECORD_KINDS.find((known) => text.startsWith(`${known}:`));
  if (kind) return [...earlier, { kind, id: text.slice(kind.length + 1) }];
  throw new CodedError(
    'invalid',
    'VALIDATION_FAILED',
    `Write --record as KIND:ID, with one of ${RECORD_KINDS.join(', ')}.`,
  );
}

function describeFound(items: History['items']): string {
  const rows = items.map((file) => [
    `${file.snapshotId.includes(':') ? `--at ${file.snapshotId}` : file.snapshotId.slice(0, 8)}${file.snapshotDamaged ? ' (damaged)' : ''}`,
    localTime(file.createdAt.toISOString()),
    localTime(file.modifiedAt.toISOString()),
    prettyBytes(file.sizeBytes),
    file.deleted ? 'deleted' : '',
    file.originalName ?? file.path,
    file.documentId ?? '',
  ]);
  return table(['SNAPSHOT', 'TAKEN', 'MODIFIED', 'SIZE', 'NOW', 'FILE', 'DOCUMENT'], rows);
}

const SIGNS = { added: '+', removed: '-', changed: '~' } as const;

const VALUE_LENGTH = 120;

function listed(sign: string, lines: string[], limit: number): string[] {
  return [
    ...lines.slice(0, limit).map((line) => `  ${sign} ${printable(line)}`),
    ...(lines.length > limit ? [`  ${sign} and ${lines.length - limit} more`] : []),
  ];
}

function named(paths: string[], names: Record<string, string>): string[] {
  return paths.map((path) =>
    Object.hasOwn(names, path) ? `${path} (${names[path] ?? ''})` : path,
  );
}

/** @param limit How many paths of each kind are shown. */
function describeDiff(
  { files, originalNames, tables, records, warnings }: SnapshotDiff,
  otherSide: string,
  limit = Infinity,
): string {
  const counts = tables
    .filter(({ added, removed, changed }) => added + removed + changed > 0)
    .map(({ name, snapshot, against, added, removed, changed }) => [
      name,
      against ?? '-',
      snapshot ?? '-',
      added,
      removed,
      changed,
    ]);
  return [
    `Files: ${files.added.length} added, ${files.removed.length} removed, ${files.changed.length} changed`,
    ...listed(SIGNS.added, named(files.added, originalNames), limit),
    ...listed(SIGNS.removed, named(files.removed, originalNames), limit),
    ...listed(SIGNS.changed, named(files.changed, originalNames), limit),
    counts.length > 0
      ? table(
          ['TABLE', `ROWS ${otherSide}`, 'ROWS IN SNAPSHOT', 'ADDED', 'REMOVED', 'CHANGED'],
          counts,
        )
      : 'Tables: the same rows in each',
    ...records.map(({ change, changedColumns, ...row }) =>
      printable(
        `  ${SIGNS[change]} ${rowText(row)}${change === 'changed' ? `: ${changedColumns.join(', ')}` : ''}`,
      ),
    ),
    ...warningLines(warnings),
  ].join('\n');
}

function rowText({ table, key, name }: Pick<RowDiff, 'key' | 'name'> & { table: string }): string {
  const kind = kindOfTable(table) ?? table;
  return name === null
    ? `${kind} ${JSON.stringify(key)}`
    : `${kind} "${name}" (${typeof key === 'string' ? key : JSON.stringify(key)})`;
}

function valueText(column: string, value: unknown): string {
  const time = timeIn(column, value);
  const text = time ? localTime(time.toISOString()) : JSON.stringify(value);
  return text.length > VALUE_LENGTH ? `${text.slice(0, VALUE_LENGTH)}…` : text;
}

/** A row's name, and both sides of each value that changes. */
function rowLines(row: RowDiff & { table: string }, otherSide: string): string[] {
  return [
    `  ${SIGNS[row.change]} ${rowText(row)}`,
    ...Object.entries(row.change === 'changed' ? row.columns : {}).map(
      ([column, { snapshot, against }]) =>
        `      ${column}: ${valueText(column, against)} ${otherSide}, ${valueText(column, snapshot)} in the snapshot`,
    ),
  ];
}

function describeRows(
  { table: name, added, removed, changed, total, rows }: TableDiff,
  otherSide: string,
): string {
  return [
    `${name}: ${added} added, ${removed} removed, ${changed} changed`,
    ...rows.flatMap((row) => rowLines({ table: name, ...row }, otherSide)),
    ...(total > rows.length ? [`  and ${total - rows.length} more`] : []),
  ]
    .map(printable)
    .join('\n');
}

function conflictText(conflict: ItemReport['conflicts'][number]): string {
  const subject =
    'path' in conflict ? conflict.path : rowText({ ...conflict, name: conflict.name ?? null });
  return `${subject} ${conflict.problem}`;
}

function describeItems(report: ItemReport, limit = Infinity, liveSide = 'now'): string {
  const { files, originalNames, tables, broughtAlong, warnings } = report;
  return [
    `Files: ${files.added.length} added, ${files.changed.length} changed, ${files.removed.length} removed, ${files.unchanged} already as saved`,
    ...listed(SIGNS.added, named(files.added, originalNames), limit),
    ...listed(SIGNS.changed, named(files.changed, originalNames), limit),
    ...listed(SIGNS.removed, named(files.removed, originalNames), limit),
    tables.length > 0
      ? table(
          ['TABLE', 'ADDED', 'REMOVED', 'CHANGED'],
          tables.map(({ name, added, removed, changed }) => [name, added, removed, changed]),
        )
      : 'Rows: none',
    ...report.named.flatMap((row) => rowLines(row, liveSide)).map(printable),
    ...listed(
      'brought along:',
      broughtAlong.map((row) =>
        rowText(
          report.named.find(({ table, key }) => table === row.table && key === row.key) ?? {
            ...row,
            name: null,
          },
        ),
      ),
      limit,
    ),
    ...listed('conflict:', report.conflicts.map(conflictText), limit),
    ...warningLines(warnings),
  ].join('\n');
}

export function describeDeleted(records: Wire<DeletedRecord>[]): string {
  return table(
    ['', 'KIND', 'NAME', 'LAST SEEN', 'HELD', 'ID'],
    records.map(({ kind, id, name, lastSeenAt, held }, index) => [
      index + 1,
      kind,
      name ?? '',
      localTime(lastSeenAt),
      Object.entries(held)
        .map(([rows, count]) => `${count} ${rows}`)
        .join(', '),
      id,
    ]),
  );
}
