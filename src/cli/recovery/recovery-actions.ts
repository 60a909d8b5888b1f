import type { Command } from 'commander';
import { createKeyFile } from '../../engine/offsite/bundle/key-file.js';
import { recoveryError } from '../../engine/offsite/bundle/recovery-errors.js';
import { cellLayout } from '../../engine/cell-layout.js';
import { resolveUserPath } from '../../platform/config/load-config.js';
import { cellIdOf, destinationOf, keyFileOf } from '../../recovery/recovery-config.js';
import { readRecoveryStatus } from '../../recovery/recovery-status.js';
import { print } from '../output.js';
import { RecoveryContext, type RecoveryFlags } from './recovery-context.js';
import {
  describeBundles,
  describeOutcome,
  describePruned,
  describeStatus,
} from './recovery-output.js';

interface Flags extends RecoveryFlags {
  out?: string;
  bundle?: string;
  targetDataDir?: string;
  allowEmptyDestination?: boolean;
  maxCount?: string;
  maxAgeDays?: string;
}

export async function createKey(flags: Flags, command: Command): Promise<void> {
  const { config } = new RecoveryContext(command, { keyFile: flags.out });
  const keyFingerprint = await createKeyFile(keyFileOf(config), config.cell);
  print(
    flags,
    { keyFingerprint },
    () =>
      `Fingerprint: ${keyFingerprint}\nKeep a copy of the key away from this machine. Without it no bundle can be opened.`,
  );
}

export async function create(flags: Flags, command: Command): Promise<void> {
  const { config } = new RecoveryContext(command, flags);
  const { createBundle } = await import('./create-bundle.js');
  print(flags, await createBundle(config, flags), describeOutcome);
}

export const verify = (flags: Flags, command: Command) => check('verify', flags, command);
export const drill = (flags: Flags, command: Command) => check('drill', flags, command);

async function check(operation: 'verify' | 'drill', flags: Flags, command: Command): Promise<void> {
  const context = new RecoveryContext(command, flags);
  const request = context.bundleRequest(bundleOf(flags));
  const receipt = await context.withProgress((engine, progress) =>
    engine.check(operation, request, progress),
  );
  print(flags, { receipt }, describeOutcome);
}

export async function restore(flags: Flags, command: Command): Promise<void> {
  const context = new RecoveryContext(command, flags);
  const request = context.bundleRequest(bundleOf(flags));
  const { targetDataDir } = flags;
  const target = targetDataDir ? cellLayout(resolveUserPath(targetDataDir)) : context.config.cell;
  const receipt = await context.withProgress((engine, progress) =>
    engine.restore(target, request, progress),
  );
  print(flags, { receipt }, describeOutcome);
}

export async function status(flags: Flags, command: Command): Promise<void> {
  const { config } = new RecoveryContext(command, flags);
  print(flags, await readRecoveryStatus(config), describeStatus);
}

export async function list(flags: Flags, command: Command): Promise<void> {
  const context = new RecoveryContext(command, flags);
  const address = destinationOf(context.config);
  const bundles = await context.withEngine((engine) => engine.list(address, context.namedCellId));
  print(flags, { bundles }, describeBundles);
}

export async function prune(flags: Flags, command: Command): Promise<void> {
  const context = new RecoveryContext(command, flags);
  if ((flags.maxCount ?? flags.maxAgeDays) === undefined) throw recoveryError('RETENTION_REQUIRED');
  const request = {
    maxCount: limitOf(flags.maxCount),
    maxAgeDays: limitOf(flags.maxAgeDays),
    address: destinationOf(context.config),
    cellId: cellIdOf(context.config),
  };
  const removed = await context.withEngine((engine) => engine.prune(request));
  print(flags, { removed }, describePruned);
}

function bundleOf({ bundle }: Flags): string {
  if (bundle === undefined) throw recoveryError('INPUT_INVALID', '--bundle is required.');
  return bundle;
}

/** A typed 0 is refused, since it could mean "keep none" as well as "no limit". */
function limitOf(flag: string | undefined): number {
  if (flag === undefined) return 0;
  if (!/^\d+$/.test(flag.trim()) || Number(flag) === 0) throw recoveryError('RETENTION_INVALID');
  return Number(flag);
}
