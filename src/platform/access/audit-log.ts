import { randomUUID } from 'node:crypto';
import { open, readFile, rename, rm, stat } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { Mutex } from 'async-mutex';
import { z } from 'zod';
import type { CellLayout } from '../../engine/base/cell-layout.js';
import { describeError, ignoring, toCodedError } from '../../engine/base/errors.js';
import { listDirectory, makeDirectory, syncPath } from '../../engine/base/io/durable.js';
import { parseJson } from '../../engine/base/io/json-file.js';
import type { Log } from '../../engine/base/log.js';

/** The log is rotated at this size, and one older file is kept. */
const MAX_BYTES = 4 * 1024 * 1024;
const MAX_TEXT_LENGTH = 1000;

const entrySchema = z.object({
  at: z.string(),
  token: z.string(),
  action: z.string(),
  details: z.string().nullable(),
  outcome: z.string(),
});
export type AuditEntry = z.infer<typeof entrySchema>;

export interface Attempt {
  token: string;
  action: string;
  /** The details are read again after the work, since only the route parses its body. */
  details?: () => object | undefined;
}

/**
 * The audit log records who restored, deleted or changed what. It is a file of JSON lines outside
 * the database, so that no restore rolls it back.
 */
export class AuditLog {
  private readonly mutex = new Mutex();
  private readonly file: string;
  /** Each change has a file here while it runs, which is all that a crash leaves of it. */
  private readonly begun: string;

  constructor(
    cell: CellLayout,
    private readonly log: Pick<Log, 'warn'>,
  ) {
    this.file = join(cell.state, 'audit.log');
    this.begun = join(cell.state, 'audit-begun');
  }

  /** Runs `work`, and records how it ended before the caller learns of it. */
  async record<T>(attempt: Attempt, work: () => Promise<T>): Promise<T> {
    const id = randomUUID();
    const note = join(this.begun, id);
    const lineOf = (outcome: string) => JSON.stringify({ ...toEntry(attempt, outcome), id });
    await this.write(note, lineOf('unfinished'));
    try {
      const result = await work();
      await this.write(this.file, lineOf('done'));
      return result;
    } catch (error) {
      const { kind, code } = toCodedError(error);
      // A conflict has changed nothing, and a waiting command would log one twice a second.
      if (kind !== 'conflict') await this.write(this.file, lineOf(code));
      throw error;
    } finally {
      // A note that stays is harmless, since its id is in the log.
      await rm(note, { force: true }).catch(() => undefined);
    }
  }

  /** The newest entry comes first. */
  async read({ limit, offset = 0 }: { limit: number; offset?: number }) {
    const lines = await this.mutex.runExclusive(() => this.lines());
    const items = lines
      .slice(offset, offset + limit)
      .flatMap((line) => entrySchema.safeParse(parseJson(line)).data ?? []);
    return { items, total: lines.length };
  }

  private async lines(): Promise<string[]> {
    const textOf = async (file: string) =>
      (await readFile(file, 'utf8').catch(ignoring('ENOENT')))?.trim() ?? '';
    const ids = await listDirectory(this.begun);
    const ended = `${await textOf(`${this.file}.1`)}\n${await textOf(this.file)}`;
    const lines = ended.split('\n').reverse();
    for (const id of ids.filter((id) => !ended.includes(id))) {
      const note = await textOf(join(this.begun, id));
      // Every line starts with its time, so lines compare as their times do.
      lines.splice(lines.findLastIndex((line) => line > note) + 1, 0, note);
    }
    return lines.filter(Boolean);
  }

  /** This never rejects, because a full disk must not keep anyone from deleting a snapshot. */
  private async write(file: string, line: string): Promise<void> {
    await this.mutex
      .runExclusive(() => append(file, line))
      .catch((error: unknown) => this.log.warn(`Not recorded (${describeError(error)}): ${line}`));
  }
}

async function append(file: string, line: string): Promise<void> {
  const size = (await stat(file).catch(ignoring('ENOENT')))?.size ?? 0;
  if (size >= MAX_BYTES) await rename(file, `${file}.1`);
  await makeDirectory(dirname(file), 0o700);
  const handle = await open(file, 'a', 0o600);
  try {
    // The line break comes first, so that a line which a crash cut short spoils no other.
    await handle.appendFile(`\n${line}`);
    await handle.datasync();
  } finally {
    await handle.close();
  }
  if (size === 0 || size >= MAX_BYTES) await syncPath(dirname(file));
}

function toEntry({ token, action, details }: Attempt, outcome: string): AuditEntry {
  const given = details?.() ?? {};
  return {
    at: new Date().toISOString(),
    token,
    action: action.slice(0, MAX_TEXT_LENGTH),
    details: Object.keys(given).length > 0 ? JSON.stringify(given).slice(0, MAX_TEXT_LENGTH) : null,
    outcome,
  };
}
