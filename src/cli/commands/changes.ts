import { type Command, Option } from 'commander';
import { CodedError } from '../../engine/base/errors.js';
import { commandText } from '../../engine/policy/command-text.js';
import type { Resolution } from '../../engine/restore/index.js';
import type { DeletedRecord } from '../../engine/snapshots/index.js';
import { type Cell, openCell } from '../open-cell.js';
import { addCommand, repeated } from '../options.js';
import type { Wire } from '../server-client.js';
import { ask, type JsonFlag, localTime, print, printable, talkTo } from '../terminal.js';
import { type ChangeFlags, changeInPart, describeDeleted, restoreWhole } from './restore.js';
import { findSnapshot } from './snapshot.js';

const MAX_OFFERED = 50;

interface Flags extends ChangeFlags {
  conflicts?: Resolution;
}

/** These commands take one accident back, and keep what was done since. */
export function addChangeCommands(program: Command): void {
  const previewed = (name: string, summary: string) =>
    addCommand(program, name, summary)
      .option('--dry-run', 'show what would change, and change nothing')
      .option('-y, --yes', 'skip the preview and the question');
  const conflicts = () =>
    new Option('--conflicts <how>', 'what becomes of a value that was changed again since').choices(
      ['keep', 'overwrite'],
    );

  previewed(
    'undelete',
    'bring back a deleted project, task, workflow, conversation, table, schedule, customer or document',
  )
    .argument('[name]', 'words of its name, or its id; without it, the deleted records are listed')
    .action(undelete);
  previewed('revert', 'take back what happened between two times, and keep everything since')
    .requiredOption('--from <state>', 'a snapshot or a time, from before the accident')
    .requiredOption('--to <state>', 'a snapshot or a time, from after it')
    .option('--table <name>', 'only this table; may be repeated', repeated)
    .option('--path <path>', 'only this file or folder; may be repeated', repeated)
    .addOption(conflicts())
    .action(revert);
  previewed('undo', 'take back the last restore, revert or undelete')
    .addOption(conflicts())
    .option('--cancel-tasks', 'cancel running tasks, which bar the undo of a whole restore')
    .action(undo);
}

async function undelete(name: string | undefined, flags: Flags, command: Command): Promise<void> {
  await openCell(command, { database: 'usable' }, async (cell) => {
    const query = { search: name, limit: name ? MAX_OFFERED : Number.MAX_SAFE_INTEGER, offset: 0 };
    const { items, total, unsearched } = await cell.call.reader.deletedRecords(query);
    if (unsearched.length > 0)
      console.error(`Warning: these could not be searched: ${unsearched.join(', ')}`);
    if (!name) {
      print(flags, items, () =>
        total > 0 ? describeDeleted(items) : 'No record has been deleted.',
      );
      return;
    }
    const record = await choose(name, items, total, flags);
    const { kind, id, snapshotId, lastSeenAt } = record;
    const records = [{ kind, id }];
    const subject = printable(`the ${kind} "${record.name ?? id}", as of ${localTime(lastSeenAt)}`);
    await changeInPart(cell, flags, {
      heading: `Bringing back ${subject}, changes this:`,
      done: `Brought back ${subject}:`,
      audit: ['undelete', { records, snapshotId }],
      request: ({ restores }, options) =>
        restores.restoreItems(snapshotId, { records, ...options }),
    });
  });
}

async function choose(name: string, found: Wire<DeletedRecord>[], total: number, flags: Flags) {
  const exact = found.filter(
    (record) => record.id === name || record.name?.toLowerCase() === name.toLowerCase(),
  );
  const [only, other] = exact.length === 1 ? exact : found;
  if (!only)
    throw new CodedError(
      'not_found',
      'RECORD_NOT_FOUND',
      `No deleted record matches "${printable(name)}".`,
    );
  if (!other) return only;
  const talk = talkTo(flags);
  talk.write(
    `${describeDeleted(found)}\n${total > found.length ? `and ${total - found.length} more\n` : ''}`,
  );
  const chosen = flags.yes
    ? undefined
    : found[Number(await ask('Which one? Give its number:', talk)) - 1];
  if (chosen) return chosen;
  throw new CodedError(
    'invalid',
    'RECORD_AMBIGUOUS',
    `${total} deleted records match. Name one by its id.`,
  );
}

async function revert(
  flags: Flags & { from: string; to: string; table?: string[]; path?: string[] },
  command: Command,
): Promise<void> {
  await openCell(command, { database: 'usable' }, async (cell) => {
    const [from, to] = [
      await stateOf(cell, flags.from, flags),
      await stateOf(cell, flags.to, flags),
    ];
    const stretch = {
      from,
      to,
      tables: flags.table,
      paths: flags.path,
      conflicts: flags.conflicts,
    };
    await changeInPart(cell, flags, {
      heading: 'Reverting that stretch changes this:',
      done: 'Reverted:',
      audit: ['revert', stretch],
      request: ({ restores }, options) => restores.revert({ ...stretch, ...options }),
    });
  });
}

/** No time is written with hexadecimal digits alone, and a date's first dash comes before an id's. */
async function stateOf(cell: Cell, typed: string, flags: JsonFlag): Promise<string> {
  if (/^(latest|[0-9a-f]{1,8}|[0-9a-f]{8}-[0-9a-f-]*)$/i.test(typed.trim()))
    return (await findSnapshot(cell, typed)).id;
  const { understandTime } = await import('../typed-time.js');
  return understandTime(typed, (line) => talkTo(flags).write(`${line}\n`)).toISOString();
}

async function undo(flags: Flags & { cancelTasks?: boolean }, command: Command): Promise<void> {
  await openCell(command, { database: 'usable' }, async (cell) => {
    const { restores, undo: last } = await cell.call.restores.list();
    const outcome = restores.find(({ id }) => id === last?.restoreId);
    if (!last || !outcome)
      throw new CodedError(
        'not_found',
        'UNDO_UNAVAILABLE',
        'There is no restore that can be undone.',
        {
          detail: `See the snapshots with: ${commandText(['snapshot list'], cell.config.cell.root)}`,
        },
      );
    const subject = printable(
      `${outcome.scope === 'whole' ? 'the whole restore' : 'what was put back'} from "${outcome.snapshotLabel}" at ${localTime(outcome.startedAt)}`,
    );
    if (outcome.scope === 'whole') {
      talkTo(flags).write(`This undoes ${subject}, and all that was done since.\n`);
      return restoreWhole(cell, await findSnapshot(cell, last.snapshotId), flags);
    }
    const { conflicts } = flags;
    await changeInPart(cell, flags, {
      heading: `Undoing ${subject} changes this:`,
      done: `Undid ${subject}:`,
      audit: [`undo ${outcome.id}`, { conflicts }],
      request: ({ restores }, options) =>
        restores.undoInPart(outcome.id, { conflicts, ...options }),
    });
  });
}
