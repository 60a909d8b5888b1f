import type { Command } from 'commander';
import type { SuccessDto } from '../../platform/http/success.dto.js';
import type { SnapshotDto } from '../../snapshots/snapshot.dto.js';
import type { SnapshotDiffDto } from '../../snapshots/tools/snapshot-tools.dto.js';
import type { VerificationDto } from '../../snapshots/verification/verification.dto.js';
import { print, printable } from '../output.js';
import { restore } from './restore.action.js';
import { LATEST, pathOf, withSnapshots } from './snapshot-session.js';
import { describeDiff, describeList, describeNew, nameOf } from './snapshot-text.js';
import { exportSnapshot, importSnapshot } from './transfer.actions.js';

interface Flags {
  json?: boolean;
}

const ID_HELP = `its id, the start of its id, or "${LATEST}"`;

export function addSnapshotCommands(program: Command): void {
  const group = program.command('snapshot').description('take, check, restore and move snapshots');
  const subcommand = (name: string, description: string) =>
    group.command(name).description(description).option('--json', 'print the result as JSON');

  subcommand('create', 'take a snapshot').option('--label <text>', 'a name for it').action(create);
  subcommand('list', 'list the snapshots, newest first').action(list);
  subcommand('verify', 'check every hash and the database; exits 1 on damage')
    .argument('[snapshot]', ID_HELP, LATEST)
    .action(verify);
  subcommand('diff', 'show what a restore would change')
    .argument('[snapshot]', ID_HELP, LATEST)
    .option('--against <snapshot>', 'another snapshot to compare with', 'live')
    .action(diff);
  subcommand(
    'restore',
    'replace the Cell’s data with a snapshot, also when its database is damaged',
  )
    .argument('<snapshot>', ID_HELP)
    .option('-y, --yes', 'skip the preview and the question')
    .action((name: string, flags: Flags, command: Command) =>
      withSnapshots(command, {}, (session) => restore(session, name, flags)),
    );
  subcommand('delete', 'delete a snapshot').argument('<snapshot>', ID_HELP).action(remove);
  subcommand('export', 'write a snapshot as one tar')
    .argument('[snapshot]', ID_HELP, LATEST)
    .option('-o, --out <path>', 'a new file, a directory, or - for standard output', '.')
    .action((name: string, flags: Flags & { out: string }, command: Command) =>
      withSnapshots(command, {}, (session) => exportSnapshot(session, name, flags)),
    );
  subcommand('import', 'verify an exported snapshot and add it to the Cell')
    .argument('<file>', 'the tar, or - for standard input')
    .action((file: string, flags: Flags, command: Command) =>
      withSnapshots(command, { mayCreateCell: true }, (session) =>
        importSnapshot(session, file, flags),
      ),
    );
}

function create(flags: Flags & { label?: string }, command: Command): Promise<void> {
  return withSnapshots(command, { needsDatabase: true }, async (session) => {
    const snapshot = await session.showingProgress('snapshot', () =>
      session.api.call<SnapshotDto>('POST', '/api/snapshots', { label: flags.label }),
    );
    print(flags, snapshot, () => describeNew('Took', snapshot));
  });
}

function list(flags: Flags, command: Command): Promise<void> {
  return withSnapshots(command, {}, async (session) =>
    print(flags, await session.list(), describeList),
  );
}

function verify(name: string, flags: Flags, command: Command): Promise<void> {
  return withSnapshots(command, {}, async (session) => {
    const snapshot = await session.find(name);
    const result = await session.showingProgress('snapshot-verify', () =>
      session.api.call<VerificationDto>('POST', pathOf(snapshot, '/verify')),
    );
    print(flags, result, ({ ok, problems }) =>
      [
        `Snapshot ${nameOf(snapshot)} is ${ok ? 'sound.' : 'DAMAGED:'}`,
        ...problems.map(printable),
      ].join('\n  '),
    );
    if (!result.ok) process.exitCode = 1;
  });
}

function diff(name: string, flags: Flags & { against: string }, command: Command): Promise<void> {
  return withSnapshots(command, {}, async (session) => {
    const live = flags.against === 'live';
    const against = live ? flags.against : (await session.find(flags.against)).id;
    const path = pathOf(await session.find(name), `/diff?against=${encodeURIComponent(against)}`);
    print(flags, await session.api.call<SnapshotDiffDto>('GET', path), (result) =>
      describeDiff(result, live ? 'NOW' : 'IN THE OTHER'),
    );
  });
}

function remove(name: string, flags: Flags, command: Command): Promise<void> {
  return withSnapshots(command, {}, async (session) => {
    const snapshot = await session.find(name);
    print(
      flags,
      await session.api.call<SuccessDto>('DELETE', pathOf(snapshot)),
      () => `Deleted snapshot ${nameOf(snapshot)}.`,
    );
  });
}
