import { type Command, Option } from 'commander';
import prettyBytes from 'pretty-bytes';
import type { VaultView } from '../../engine/offsite/index.js';
import type { Status } from '../../engine/protection.js';
import type { Acknowledgement } from '../../engine/snapshots/index.js';
import { badSetting } from '../../platform/config/load-config.js';
import { type Cell, openCell } from '../open-cell.js';
import { addCommand } from '../options.js';
import type { Wire } from '../server-client.js';
import { type JsonFlag, localTime, print, printable, table } from '../terminal.js';

interface StatusFlags extends JsonFlag {
  all?: boolean;
  prometheus?: boolean;
}

export function addStatusCommands(program: Command): void {
  addCommand(program, 'status', 'say whether the Cell is protected; exits 1 unless it is')
    .option('--all', 'one row for each Cell that setup knows')
    .addOption(
      new Option(
        '--prometheus',
        'every Cell, in Prometheus’s text format; exits 0 whatever the verdicts',
      )
        .implies({ all: true })
        .conflicts('json'),
    )
    .action((flags: StatusFlags, command: Command) =>
      (flags.all ? showAll : showOne)(flags, command),
    );

  addCommand(
    program,
    'acknowledge-loss',
    'say that a sudden loss was meant; the copies from before still stay 30 days',
  ).action((flags: JsonFlag, command: Command) =>
    openCell(command, { database: 'usable' }, async (cell) => {
      const result = await cell.audited('acknowledge-loss').losses.acknowledge();
      print(flags, result, describeAcknowledged);
    }),
  );
}

function showOne(flags: StatusFlags, command: Command): Promise<void> {
  return openCell(command, { database: 'usable', onlyLooks: true }, async (cell) => {
    const status = await cell.call.protection.status();
    const further = flags.json ? [] : await furtherFacts(cell);
    print(flags, status, () => describeStatus(status, further, cell.server?.url));
    if (status.verdict !== 'protected') process.exitCode = 1;
  });
}

async function showAll(flags: StatusFlags, command: Command): Promise<void> {
  if (command.optsWithGlobals<{ dataDir?: string }>().dataDir !== undefined)
    throw badSetting('give either --all or --data-dir');
  const { describeRows, prometheusText, reportOnAll } = await import('../host/status.js');
  const reports = await reportOnAll();
  const cells = reports.map(({ row }) => row);
  if (flags.prometheus) process.stdout.write(await prometheusText(reports));
  else print(flags, { cells }, () => describeRows(cells));
  if (!flags.prometheus && cells.some(({ verdict }) => verdict !== 'protected'))
    process.exitCode = 1;
}

export function verdictInWords(status: {
  verdict: string;
  survivesDiskLoss: boolean | null;
}): string {
  const { verdict, survivesDiskLoss } = status;
  const reach =
    verdict !== 'unprotected' && survivesDiskLoss === false ? ', on this disk only' : '';
  return verdict.replace('_', ' ').toUpperCase() + reach;
}

export function describeVerdict(status: Wire<Status>): string {
  const lines = status.reasons.map(({ message }) => `  ! ${printable(message)}`);
  return [verdictInWords(status), ...lines].join('\n');
}

/** Makes the rows for the timeline and for each vault. */
async function furtherFacts({ call }: Cell): Promise<string[][]> {
  const timeline = await call.timeline.status();
  const { vaults } = await call.vaults.list();
  const [from, to] = [timeline.ranges[0]?.from, timeline.ranges.at(-1)?.to];
  const range = from && to ? `${localTime(from)} to ${localTime(to)}` : 'nothing recorded yet';
  const ofVault = ({ destination, newestPoint, lagSeconds, survivesDiskLoss }: Wire<VaultView>) =>
    [
      destination ?? 'not set up rightly',
      newestPoint ? `last point ${localTime(newestPoint.createdAt)}` : 'no point',
      lagSeconds !== null && `at most ${lagSeconds} s behind`,
      !survivesDiskLoss && 'would not outlast this disk',
    ]
      .filter(Boolean)
      .join(', ');
  return [
    ['Timeline', timeline.enabled ? range : 'off'],
    ...(vaults.length > 0
      ? vaults.map((vault) => [`Vault ${vault.name}`, ofVault(vault)])
      : [['Vault', 'not set up']]),
  ];
}

/** It is undefined unless `run` keeps the Cell. */
export function describeKeeper({ keptBy }: Wire<Status>): string | undefined {
  if (keptBy === 'follow') return 'none; relay-ops run --follow keeps the Cell';
  return keptBy === 'run' ? 'none; relay-ops run keeps the Cell' : undefined;
}

function describeStatus(status: Wire<Status>, further: string[][], serverUrl?: string): string {
  const { cellId, dataDir } = status;
  const { advice, lastSuccess, nextRunAt, lastVerification, offsite, disk } = status;
  const when = (time: string | null | undefined, otherwise: string) =>
    time ? localTime(time) : otherwise;
  const facts = [
    ['Cell', cellId === 'local' ? dataDir : `${cellId}, at ${dataDir}`],
    ['Server', serverUrl ?? describeKeeper(status) ?? 'not running'],
    ['Last snapshot', when(lastSuccess?.at, 'never')],
    ['Next snapshot', when(nextRunAt, 'not scheduled')],
    [
      'Last verified',
      when(lastVerification?.at, 'never') + (lastVerification?.ok === false ? ' (failed)' : ''),
    ],
    ...further,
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

function describeAcknowledged({ acknowledged }: Wire<Acknowledgement>): string {
  const lines = acknowledged.map(
    ({ summary, keptUntil }) =>
      `Acknowledged: ${printable(summary)}. The copies from before stay until ${localTime(keptUntil)}.`,
  );
  return lines.join('\n') || 'There is no sudden loss to acknowledge.';
}
