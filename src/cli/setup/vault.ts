import { z } from 'zod';
import { CodedError } from '../../engine/base/errors.js';
import { writeDurably } from '../../engine/base/io/durable.js';
import { resolveUserPath } from '../../engine/base/io/paths.js';
import type { Engine } from '../../engine/engine.js';
import {
  addressText,
  createVaultKey,
  hasIdentityFile,
  parseAddress,
  resolveAddress,
  readIdentityFile,
  vaultTasks,
} from '../../engine/offsite/index.js';
import { RECOMMENDED_BACKUPS } from '../../engine/policy/recommended.js';
import { settingsOf } from '../../engine/policy/settings.js';
import { badSetting } from '../../platform/config/load-config.js';
import { accessOf } from '../commands/vault.js';
import type { Answers } from './answers.js';
import { recoverySheet, type SheetFacts } from './recovery-sheet.js';

/** This entry of the state lists the keys that `setup` has written, which `doctor` expects to have left the host. */
export const KEY_FILES = ['setup.key-files', z.array(z.string())] as const;

const NAME = 'offsite';

export interface VaultOutcome {
  name: string;
  destination: string;
  keyProved: boolean;
  /** It is null when the key has already left the host. */
  keyFile: string | null;
  recoverySheet: string | null;
}

/** The sheet is still to be written, by whoever can write beside the key. */
export interface Protected extends Omit<VaultOutcome, 'recoverySheet'> {
  sheet?: SheetFacts;
}

/** Runs a long step, and says so. */
export type Step = <T>(doing: string, work: () => Promise<T>) => Promise<T>;

/** The vault that `answers` mean. It has a name if the Cell has it already. */
export async function findVault({ vaults }: Engine, answers: Answers & { destination: string }) {
  // The server and the next host may lack the variables that lead this command to the store.
  const given = await resolveAddress(parseAddress(answers.destination, accessOf(answers)));
  const [destination, access] = [addressText(given), given.kind === 's3' ? accessOf(given) : {}];
  const known = vaults.list().vaults.find((vault) => vault.destination === destination);
  return { given, destination, access, name: known?.name };
}

/** Makes the vault unless the Cell has it, pushes, and proves the key. */
export async function setUpVault(
  engine: Engine,
  answers: Answers & { destination: string },
  step: Step,
): Promise<Protected> {
  const { vaults, settings, cell, cellId } = engine;
  const { given, destination, access, name: known } = await findVault(engine, answers);
  const keyFile = answers.keyOut && resolveUserPath(answers.keyOut);
  const name = known ?? (await addVault(engine, { destination, access }, keyFile));
  if (known) await vaults.adopt(name);

  const { interval, removable } = answers;
  await settings.writeUnset(settingsOf(name), { ...RECOMMENDED_BACKUPS, timeline: true });
  await vaults.configure(name, { enabled: true, interval, removable });
  await step(`Sending a copy to ${destination}`, () => vaults.push(name));
  if (!keyFile || !hasIdentityFile(keyFile))
    return {
      name,
      destination,
      keyProved: vaults.view(name).keyProved,
      keyFile: null,
    };

  const drill = await step('Proving the key with a drill', () =>
    vaults.check(name, { identityFile: keyFile }),
  );
  if (!drill.ok) {
    const detail = drill.problems.map(({ message }) => message).join(' ');
    throw new CodedError('failed', 'DRILL_FAILED', 'The vault could not be restored with its key', {
      detail,
    });
  }

  const keyFingerprint = vaults.view(name).keyFingerprint ?? '';
  const address = await resolveAddress(vaults.address(name) ?? given);
  const facts = { cellId, root: cell.root, vault: name, address, keyFile, keyFingerprint };
  const sheet = { ...facts, line: vaults.line() };
  return { name, destination, keyProved: true, keyFile, sheet };
}

export const sheetBeside = (keyFile: string) =>
  `${keyFile.replace(/\.txt$/, '')}.recovery-sheet.txt`;

export async function writeSheet({ sheet, ...vault }: Protected): Promise<VaultOutcome> {
  if (!sheet) return { ...vault, recoverySheet: null };
  const file = sheetBeside(sheet.keyFile);
  await writeDurably(file, recoverySheet(sheet));
  return { ...vault, recoverySheet: file };
}

async function addVault(
  engine: Engine,
  target: { destination: string; access: ReturnType<typeof accessOf> },
  keyFile?: string,
): Promise<string> {
  const { vaults, workers, state } = engine;
  if (!keyFile) throw badSetting('a new vault needs --key-out, the file for its key');
  const recipients = hasIdentityFile(keyFile)
    ? (await readIdentityFile(vaultTasks(workers), keyFile)).recipients
    : [(await createVaultKey(engine, keyFile)).recipient];
  await state.set(KEY_FILES[0], [...new Set(state.get(...KEY_FILES)).add(keyFile)]);

  let name = NAME;
  for (let number = 2; vaults.names().includes(name); number++) name = `${NAME}-${number}`;
  await vaults.add(name, { ...target, recipients, appendOnly: false });
  return name;
}
