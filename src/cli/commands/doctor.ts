import { stat } from 'node:fs/promises';
import type { Command } from 'commander';
import prettyBytes from 'pretty-bytes';
import type { CellLayout } from '../../engine/base/cell-layout.js';
import { describeError, unless } from '../../engine/base/errors.js';
import { pathExists } from '../../engine/base/io/paths.js';
import { commandText, namingCell } from '../../engine/policy/command-text.js';
import type { Status } from '../../engine/protection.js';
import { commandConfig } from '../config.js';
import type { Outcome } from '../host-checks.js';
import { type Cell, openCell, requireCell } from '../open-cell.js';
import { addCommand } from '../options.js';
import { isActingForRoot } from '../owner/owner.js';
import type { Wire } from '../server-client.js';
import { type JsonFlag, print, table } from '../terminal.js';
import { describeKeeper } from './status.js';

interface Check {
  name: string;
  result: Outcome[0];
  message: string;
}

export function addDoctorCommand(program: Command): void {
  addCommand(
    program,
    'doctor',
    'check the host, the destinations and the keys; exits 1 on a problem',
  ).action(async (flags: JsonFlag, command: Command) => {
    const { cell } = commandConfig(command);
    requireCell(cell);
    const ofHost = await checkHost(cell);
    const ofCell = await checkCell(command).catch((error: unknown): Check[] => [
      { name: 'Cell', result: 'problem', message: describeError(error) },
    ]);
    const checks = [...ofHost, ...ofCell].map((check) => ({
      ...check,
      message: namingCell(check.message, cell.root),
    }));
    const ok = checks.every(({ result }) => result !== 'problem');
    const rows = checks.map(({ result, name, message }) => [
      result === 'ok' ? result : result.toUpperCase(),
      name,
      message,
    ]);
    print(flags, { ok, checks }, () => table([], rows));
    if (!ok) process.exitCode = 1;
  });
}

/** One check that cannot be made keeps no other from running. */
async function run(name: string, check: () => Outcome | Promise<Outcome>): Promise<Check> {
  try {
    const [result, message] = await check();
    return { name, result, message };
  } catch (error) {
    return { name, result: 'problem', message: describeError(error) };
  }
}

async function checkHost(cell: CellLayout): Promise<Check[]> {
  const host = await import('../host-checks.js');
  return [
    await run('Ownership', () => host.checkOwnership(cell)),
    await run('File system', () => host.checkFileSystem(cell)),
    await run('Database', () => host.checkDatabase(cell)),
    await run('Relay', () => host.checkRelay(cell)),
  ];
}

async function checkCell(command: Command): Promise<Check[]> {
  const { checkTimeService } = await import('../host-checks.js');
  const { KEY_FILES } = await import('../setup/vault.js');
  const keyFiles = await openCell(
    command,
    { here: true },
    ({ engine }) => engine.state.get(...KEY_FILES) ?? [],
  );
  return openCell(command, { vaults: true }, async (cell) => {
    const status = await cell.call.protection.status();
    const isRunning: Outcome = [
      'ok',
      cell.server
        ? `It runs at ${cell.server.url}.`
        : `There is ${describeKeeper(status) ?? 'none'}.`,
    ];
    return [
      await run('Server', () => said(status, /^SERVER_STOPPED$/, 'problem') ?? isRunning),
      await run('Free space', () => checkSpace(status)),
      await run('Clock', () => said(status, /POSTDATED$/, 'problem') ?? checkTimeService()),
      await run('Keys', () => checkKeys(status, keyFiles)),
      ...(await checkDestinations(cell, status)),
    ];
  });
}

/** The status knows these already, and they are judged only there. */
function said(
  { reasons, advice }: Wire<Status>,
  code: RegExp,
  result: Outcome[0],
): Outcome | undefined {
  const found = [...reasons, ...advice].find((reason) => code.test(reason.code));
  return found && [result, found.message];
}

function checkSpace(status: Wire<Status>): Outcome {
  const { freeBytes, totalBytes } = status.disk;
  return (
    said(status, /^LOW_DISK$/, 'problem') ?? [
      'ok',
      `${prettyBytes(freeBytes)} of ${prettyBytes(totalBytes)} is free.`,
    ]
  );
}

function checkKeys(status: Wire<Status>, keyFiles: string[]): Outcome {
  const onHost = keyFiles.find((file) => unless(['EACCES'], () => pathExists(file)));
  const unseen: Outcome | undefined =
    keyFiles[0] && isActingForRoot()
      ? [
          'unknown',
          `Check that ${keyFiles[0]} has left this host. The Cell’s owner may not see it.`,
        ]
      : undefined;
  return (
    said(status, /_KEY_(UNUSABLE|CHANGED)$/, 'problem') ??
    (onHost
      ? [
          'warning',
          `${onHost} is still on this host, and would be lost or stolen with it. Move it away.`,
        ]
      : (said(status, /_KEY_/, 'warning') ??
        unseen ?? ['ok', 'No key is known to be misplaced or unproved.']))
  );
}

async function checkDestinations({ call, config }: Cell, status: Wire<Status>): Promise<Check[]> {
  const { root } = config.cell;
  const { vaults } = await call.vaults.list();
  const checks = vaults.map(({ name, destination, advice }) =>
    run(`Vault ${name}`, async () => {
      const away = advice.find(({ code }) => code === 'VAULT_AWAY');
      if (away) return ['warning', away.message];
      const { points } = await call.vaults.points(name);
      if (destination?.startsWith('/') && (await stat(destination)).dev === (await stat(root)).dev)
        return ['warning', `${destination} is on the Cell’s own disk, and would be lost with it.`];
      return ['ok', `${destination ?? ''} answers, with ${points.length} point(s).`];
    }),
  );
  if (status.offsite.configured) {
    checks.push(
      run('Bundles', async () => {
        const { bundles } = await call.bundles.list();
        return ['ok', `The destination answers, with ${bundles.length} bundle(s).`];
      }),
    );
  }
  if (checks.length > 0) return Promise.all(checks);
  return [
    {
      name: 'Off-site',
      result: 'warning',
      message: `There is no destination. Run: ${commandText(['setup'], root)}`,
    },
  ];
}
