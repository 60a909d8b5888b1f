import type { Command } from 'commander';
import prettyBytes from 'pretty-bytes';
import type { StatusDto } from '../monitoring/status/status.dto.js';
import type { Wire } from './api-client.js';
import { commandConfig } from './command-config.js';
import { localTime, print, printable, table } from './output.js';
import { withSnapshots } from './snapshot/snapshot-session.js';
import { findServer } from './with-cell.js';

export function addStatusCommand(program: Command): void {
  program
    .command('status')
    .description('say whether the Cell is protected; exits 1 unless it is')
    .option('--json', 'print the result as JSON')
    .action(async (flags: { json?: boolean }, command: Command) => {
      const server = await findServer(commandConfig(command).cell);
      const status = await withSnapshots(command, { needsDatabase: true }, ({ api }) =>
        api.call<StatusDto>('GET', '/api/snapshots/status'),
      );
      print(flags, status, () => describeStatus(status, server?.url));
      if (status.verdict !== 'protected') process.exitCode = 1;
    });
}

function describeStatus(status: Wire<StatusDto>, serverUrl?: string): string {
  const { verdict, reasons, advice, lastSuccess, nextRunAt, lastVerification, offsite, disk } =
    status;
  const when = (time: string | null | undefined, otherwise: string) =>
    time ? localTime(time) : otherwise;
  const facts = [
    ['Server', serverUrl ?? 'not running, so no schedule runs'],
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
    verdict.replace('_', ' ').toUpperCase(),
    ...reasons.map(({ message }) => `  ! ${printable(message)}`),
    '',
    table([], facts),
    ...advice.map(({ message }) => `\nNote: ${printable(message)}`),
  ].join('\n');
}
