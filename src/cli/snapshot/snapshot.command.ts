import type { Command } from 'commander';
import type { BackupSettings } from '../../engine/catalogue/settings-groups.js';
import { localTime, print, printable } from '../output.js';
import { addRetentionFlags, describePlan } from '../retention.js';
import { withSession } from '../session.js';
import { compare, findSnapshot, LATEST, listSnapshots, pathOf } from './find-snapshot.js';
import { restore } from './restore.action.js';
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

  subcommand('create', 'take a snapshot')
    .option('--label <text>', 'a name for it')
    .option('--repack', 'hold no byte of a deleted or replaced file')
    .action(create);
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
      withSession(command, {}, (session) => restore(session, name, flags)),
    );
  addRetentionFlags(
    subcommand('retention', 'show what retention keeps and removes, and why'),
    'maxAgeWeeks',
  ).action(retention);
  subcommand('delete', 'delete a snapshot').argument('<snapshot>', ID_HELP).action(remove);
  subcommand('export', 'write a snapshot as one tar')
    .argument('[snapshot]', ID_HELP, LATEST)
    .option('-o, --out <path>', 'a new file, a directory, or - for standard output', '.')
    .action((name: string, flags: Flags & { out: string }, command: Command) =>
      withSession(command, {}, (session) => exportSnapshot(session, name, flags)),
    );
  subcommand('import', 'verify an exported snapshot and add it to the Cell')
    .argument('<file>', 'the tar, or - for standard input')
    .action((file: string, flags: Flags, command: Command) =>
      withSession(command, { mayCreateCell: true }, (session) =>
        importSnapshot(session, file, flags),
      ),
    );
}

function create(
  flags: Flags & { label?: string; repack?: boolean },
  command: Command,
): Promise<void> {
  const { label = '', repack } = flags;
  return withSession(command, { needsDatabase: true }, async (session) => {
    const snapshot = await session.showingProgress('snapshot', () =>
      session.call({
        http: ['POST', '/api/snapshots', { label, repack }],
        local: ({ snapshots }) => snapshots.create({ label, type: 'manual', repack }),
      }),
    );
    print(flags, snapshot, () => describeNew('Took', snapshot));
  });
}

function list(flags: Flags, command: Command): Promise<void> {
  return withSession(command, {}, async (session) =>
    print(flags, await listSnapshots(session), describeList),
  );
}

function verify(name: string, flags: Flags, command: Command): Promise<void> {
  return withSession(command, {}, async (session) => {
    const snapshot = await findSnapshot(session, name);
    const result = await session.showingProgress('snapshot-verify', () =>
      session.call({
        http: ['POST', pathOf(snapshot, '/verify')],
        local: ({ snapshots }) => snapshots.verify(snapshot.id),
      }),
    );
    print(flags, result, ({ ok, problems }) =>
      [
        `Snapshot ${nameOf(snapshot)} is ${ok ? 'good.' : 'DAMAGED:'}`,
        ...problems.map(printable),
      ].join('\n  '),
    );
    if (!result.ok) process.exitCode = 1;
  });
}

function diff(name: string, flags: Flags & { against: string }, command: Command): Promise<void> {
  return withSession(command, {}, async (session) => {
    const live = flags.against === 'live';
    const against = live ? flags.against : (await findSnapshot(session, flags.against)).id;
    print(flags, await compare(session, await findSnapshot(session, name), against), (result) =>
      describeDiff(result, live ? 'NOW' : 'IN THE OTHER'),
    );
  });
}

function retention({ json, ...changes }: Flags & Partial<BackupSettings>, command: Command) {
  return withSession(command, {}, async (session) => {
    const plan = await session.call({
      http: ['GET', `/api/snapshots/retention?${new URLSearchParams(changes).toString()}`],
      local: (engine) => engine.retention.preview(changes),
    });
    const { snapshots } = await listSnapshots(session);
    const times = new Map(snapshots.map(({ id, createdAt }) => [id, localTime(createdAt)]));
    print({ json }, plan, () => describePlan(plan, (id) => `${id}  ${times.get(id) ?? ''}`));
  });
}

function remove(name: string, flags: Flags, command: Command): Promise<void> {
  return withSession(command, {}, async (session) => {
    const snapshot = await findSnapshot(session, name);
    print(
      flags,
      await session.call({
        http: ['DELETE', pathOf(snapshot)],
        local: ({ snapshots }) => snapshots.delete(snapshot.id).then(() => ({ success: true })),
      }),
      () => `Deleted snapshot ${nameOf(snapshot)}.`,
    );
  });
}
