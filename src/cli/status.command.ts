import type { Command } from 'commander';
import prettyBytes from 'pretty-bytes';
import type { Status } from '../engine/facade/protection.js';
import type { Wire } from './api-client.js';
import { localTime, print, printable, table } from './output.js';
import { type Session, withSession } from './session.js';

export function addStatusCommand(program: Command): void {
  program
    .command('status')
    .description('say whether the Cell is protected; exits 1 unless it is')
    .option('--json', 'print the result as JSON')
    .action((flags: { json?: boolean }, command: Command) =>
      withSession(command, { needsDatabase: true }, async (session) => {
        const status = await readStatus(session);
        print(flags, status, () => describeStatus(status, session.serverUrl));
        if (status.verdict !== 'protected') process.exitCode = 1;
      }),
    );
}

export function readStatus(session: Session): Promise<Wire<Status>> {
  return session.call({
    http: ['GET', '/api/snapshots/status'],
    local: ({ protection }) => protection.status(),
  });
}

export function describeVerdict({ verdict, reasons }: Wire<Status>): string {
  const lines = reasons.map(({ message }) => `  ! ${printable(message)}`);
  return [verdict.replace('_', ' ').toUpperCase(), ...lines].join('\n');
}

function describeStatus(status: Wire<Status>, serverUrl?: string): string {
  const { advice, lastSuccess, nextRunAt, lastVerification, offsite, disk } = status;
  const when = (time: string | null | undefined, otherwise: string) =>
    time ? localTime(time) : otherwise;
  const facts = [
    ['Server', serverUrl ?? 'not running'],
    ['Last snapshot', when(lastSuccess?.at, 'never')],
    ['Next snapshot', when(nextRunAt, 'not scheduled')],
    [
      'Last verified',
      when(lastVerification?.at, 'never') + (lastVerification?.ok === false ? ' (failed)' : ''),
    ],
    ['Last bundle', when(offsite.lastBundleAt, offsite.configured ? 'never' : 'not set up')],
    ['Free disk', `${prettyBytes(disk.freeBytes)} of ${prettyBytes(disk.totalBytes)}`],
  ];
  return [
    describeVerdict(status),
    '',
    table([], facts),
    ...advice.map(({ message }) => `\nNote: ${printable(message)}`),
  ].join('\n');
}
