import { readFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { dirname, isAbsolute, join } from 'node:path';
import { z } from 'zod';
import { CodedError, unless } from '../engine/base/errors.js';
import { makeDirectory, writeJsonDurably } from '../engine/base/io/durable.js';
import { parseJson } from '../engine/base/io/json-file.js';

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
