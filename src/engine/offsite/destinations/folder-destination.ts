import { constants, createReadStream, createWriteStream } from 'node:fs';
import { access, readdir, rm, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { SCRATCH_PREFIX } from '../../cell-layout.js';
import { allFinished } from '../../concurrency.js';
import { codeOf, hasCode, ignoring } from '../../errors.js';
import { BLOCK_BYTES } from '../../io/blocks.js';
import { makeDirectory, publish, syncPath } from '../../io/durable.js';
import { recoveryError } from '../bundle/recovery-errors.js';
import type { Destination, Download, StoredObject } from './destination.js';

export class FolderDestination implements Destination {
  constructor(private readonly folder: string) {}

  async prepare(): Promise<void> {
    await makeDirectory(this.folder, 0o700).catch(unusable);
    await access(this.folder, constants.W_OK).catch(unusable);
  }

  async list(): Promise<StoredObject[]> {
    const names = await readdir(this.folder).catch(ignoring('ENOENT')).catch(unusable);
    const objects = [];
    for (const name of names ?? []) {
      const found = await this.read(name);
      if (found) objects.push({ name, sizeBytes: found.sizeBytes });
    }
    return objects;
  }

  /** The file is opened only when its content is asked for. */
  async read(name: string): Promise<Download | undefined> {
    const path = join(this.folder, name);
    const stats = await stat(path).catch(ignoring('ENOENT', 'ENOTDIR', 'ELOOP'));
    if (!stats?.isFile()) return undefined;
    const open = () => createReadStream(path, { highWaterMark: BLOCK_BYTES });
    return {
      sizeBytes: stats.size,
      content: { [Symbol.asyncIterator]: () => open()[Symbol.asyncIterator]() },
    };
  }

  async store(...[name, content, check]: Parameters<Destination['store']>): Promise<void> {
    const candidate = join(this.folder, candidateName(name));
    const options = { flags: 'wx', mode: 0o600, highWaterMark: 4 * BLOCK_BYTES };
    await pipeline(content, createWriteStream(candidate, options));
    const stored = await this.read(candidateName(name));
    await allFinished([syncPath(candidate), check?.(stored)]);
    await publish(candidate, join(this.folder, name));
  }

  remove(name: string): Promise<void> {
    return rm(join(this.folder, name), { force: true });
  }

  async discard(name: string): Promise<void> {
    await this.remove(candidateName(name));
    await this.remove(name);
  }
}

function candidateName(name: string): string {
  return `${SCRATCH_PREFIX}${name}.candidate`;
}

function unusable(error: unknown): never {
  if (hasCode(error, 'ENOSPC', 'EDQUOT')) throw error;
  throw recoveryError('DESTINATION_INVALID', `using it gave ${codeOf(error) ?? 'an error'}.`);
}
