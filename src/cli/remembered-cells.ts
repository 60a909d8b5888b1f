import { readFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { dirname, isAbsolute, join } from 'node:path';
import type { Command } from 'commander';
import { z } from 'zod';
import { isCell } from '../engine/base/cell-layout.js';
import { CodedError, unless } from '../engine/base/errors.js';
import { makeDirectory, writeJsonDurably } from '../engine/base/io/durable.js';
import { parseJson } from '../engine/base/io/json-file.js';
import { shellWord } from '../engine/policy/command-text.js';
import { loadConfig } from '../platform/config/load-config.js';
import { nameOf } from './owner/command.js';

const fileSchema = z.object({
  cells: z.array(z.object({ dataDir: z.string().refine(isAbsolute) })),
});

/** A Cell that `setup` has protected for this user. */
export type RememberedCell = z.infer<typeof fileSchema>['cells'][number];

/** The folder for this user's settings. The XDG specification has a relative path ignored. */
export function configHome(): string {
  const { XDG_CONFIG_HOME = '' } = process.env;
  return isAbsolute(XDG_CONFIG_HOME) ? XDG_CONFIG_HOME : join(homedir(), '.config');
}

const file = () => join(configHome(), 'relay-ops', 'cells.json');

/** The Cell that was set up last comes first. A user without a home has none. */
export function rememberedCells(): RememberedCell[] {
  const text = unless(['ENOENT', 'ENOTDIR', 'EACCES', 'ERR_SYSTEM_ERROR'], () =>
    readFileSync(file(), 'utf8'),
  );
  if (text === undefined) return [];
  const { data } = fileSchema.safeParse(parseJson(text));
  if (data) return data.cells;
  // Falling back to the default Cell would act on one that was not meant.
  throw new CodedError('invalid', 'SETTING_INVALID', `${file()} is not a list of Cells`, {
    detail: 'Remove it and run setup again, or name the Cell with --data-dir.',
  });
}

/** The Cells that a command may mean: those that were set up, and then the default one if it exists. */
export function knownCells(): string[] {
  const roots = rememberedCells().map(({ dataDir }) => dataDir);
  if (roots.length === 0) return [];
  const { cell } = loadConfig({}, 'command');
  return [...new Set([...roots, ...(isCell(cell) ? [cell.root] : [])])];
}

/** These change nothing in a Cell, so a wrong guess does no harm. */
const ONLY_LOOKS =
  /^(status|recovery restore|doctor|audit|alert test|token list|snapshot (list|verify|retention|find|diff|export|extract)|timeline (status|moments|verify)|vault (status|list|check)|recovery (list|status|retention|verify|drill))$/;
/** These show their settings unless they are given one. */
const MAY_ONLY_LOOK = /^(schedule|vault settings)$/;

/**
 * Comes before each command, and gives it the remembered Cell if none is named. Of several, a command
 * that only looks takes the one that was set up last, and any other is refused.
 */
export function chooseCell(program: Command, command: Command): void {
  const [name, flags] = [nameOf(command), command.optsWithGlobals<Record<string, unknown>>()];
  if (flags.dataDir !== undefined || process.env.RELAY_DATA_DIR || needsNoCell(name, flags)) return;
  const [first, ...others] = knownCells();
  if (!first) return;
  const hasSetting = Object.keys(command.opts()).some((flag) => flag !== 'json');
  const onlyLooks = ONLY_LOOKS.test(name) || (MAY_ONLY_LOOK.test(name) && !hasSetting);
  if (others.length > 0 && !onlyLooks)
    throw new CodedError(
      'invalid',
      'CELL_AMBIGUOUS',
      'You have several Cells, so name one with --data-dir',
      {
        detail: [first, ...others].map(shellWord).join(', '),
      },
    );
  if (others.length > 0)
    console.error(`This is the Cell at ${shellWord(first)}. Name another with --data-dir.`);
  program.setOptionValue('dataDir', first);
}

/** `setup` asks for its Cell, and the others work on many Cells, on a new one or on a vault alone. */
function needsNoCell(
  name: string,
  { yes, forget, each, all, destination }: Record<string, unknown>,
) {
  if (name === 'setup') return each !== undefined || !(yes ?? forget);
  if (/^vault (list|check|prune)$/.test(name)) return destination !== undefined;
  return /^(vault restore|\w+ key create)$/.test(name) || (name === 'status' && all === true);
}

export function rememberCells(...cells: RememberedCell[]): Promise<void> {
  return store([...cells, ...without(cells.map(({ dataDir }) => dataDir))]);
}

export function forgetCell(dataDir: string): Promise<void> {
  return store(without([dataDir]));
}

function without(dataDirs: string[]): RememberedCell[] {
  return rememberedCells().filter(({ dataDir }) => !dataDirs.includes(dataDir));
}

async function store(cells: RememberedCell[]): Promise<void> {
  await makeDirectory(dirname(file()), 0o700);
  await writeJsonDurably(file(), { cells });
}
