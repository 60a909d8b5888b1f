import { randomUUID } from 'node:crypto';
import { constants, createReadStream, createWriteStream } from 'node:fs';
import {
  access,
  chmod,
  link,
  mkdir,
  readdir,
  rename,
  rm,
  stat,
  unlink,
  writeFile,
} from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { SCRATCH_PREFIX } from '../../base/cell-layout.js';
import { forEachLimited } from '../../base/concurrency.js';
import { codeOf, hasCode, ignoring } from '../../base/errors.js';
import { BLOCK_BYTES } from '../../base/io/blocks.js';
import { listDirectory, makeDirectory, publish, syncPath } from '../../base/io/durable.js';
import type {
  Attempt,
  Backend,
  Body,
  Condition,
  Page,
  Range,
  StoredObject,
  Upload,
} from './backend.js';
import { destinationInvalid, DestinationUnavailable } from './errors.js';
import { ping, MountCalls } from './mount-calls.js';

const STATS_IN_FLIGHT = 4;

export class FolderBackend implements Backend {
  readonly partBytes = 2 * BLOCK_BYTES;

  private readonly calls: MountCalls;

  constructor(private readonly root: string) {
    this.calls = MountCalls.of(root);
  }

  async prepare(): Promise<void> {
    await ping(this.root);
    await this.calls.inTurn(() => makeDirectory(this.root, 0o700)).catch(unusable);
    await this.calls.inTurn(() => access(this.root, constants.W_OK)).catch(unusable);
  }

  async list(prefix: string, _cursor: unknown, attempt: Attempt): Promise<Page> {
    await ping(this.root);
    attempt.signal.throwIfAborted();
    const folder = prefix.slice(0, prefix.lastIndexOf('/') + 1);
    const names = await this.calls
      .inTurn(() => readdir(this.pathOf(folder)))
      .catch(ignoring('ENOENT'))
      .catch(unusable);
    const objects: StoredObject[] = [];
    const folders: string[] = [];
    const wanted = (names ?? [])
      .map((name) => folder + name)
      .filter((name) => name.startsWith(prefix));
    await forEachLimited(wanted, STATS_IN_FLIGHT, async (name) => {
      const found = await this.stat(name);
      if (found) objects.push(found);
      else folders.push(name);
      attempt.alive();
    });
    return { objects: objects.sort((a, b) => (a.name < b.name ? -1 : 1)), folders };
  }

  async stat(name: string): Promise<StoredObject | undefined> {
    const stats = await this.calls
      .inTurn(() => stat(this.pathOf(name)))
      .catch(ignoring('ENOENT', 'ENOTDIR', 'ELOOP'));
    if (!stats?.isFile()) return undefined;
    return { name, sizeBytes: stats.size, modifiedAt: stats.mtimeMs, changedAt: stats.ctimeMs };
  }

  /** The file is opened only when its content is asked for. */
  async get(name: string, { start, end = Infinity }: Range, { signal }: Attempt) {
    const found = await this.stat(name);
    if (!found) return undefined;
    const options = { start, end: end - 1, signal, highWaterMark: BLOCK_BYTES, fs: this.calls.fs };
    const open = () => createReadStream(this.pathOf(name), options);
    return {
      sizeBytes: found.sizeBytes,
      version: `${found.sizeBytes} ${found.modifiedAt}`,
      content: { [Symbol.asyncIterator]: () => open()[Symbol.asyncIterator]() },
    };
  }

  async put(name: string, body: Body, condition: Condition, attempt: Attempt): Promise<boolean> {
    const scratch = await this.newScratch(name);
    try {
      await this.writeAt(scratch, 0, body, attempt);
      if (condition !== 'none') return await this.publishIfAbsent(scratch, name);
      await this.calls.inTurn(() => publish(scratch, this.pathOf(name)));
      return true;
    } finally {
      await this.unlink(scratch);
    }
  }

  async beginUpload(name: string): Promise<Upload> {
    const scratch = await this.newScratch(name);
    return {
      writePart: (index, body, attempt) =>
        this.writeAt(scratch, index * this.partBytes, body, attempt),
      // A draft is flushed when it is published.
      finish: () => this.calls.inTurn(() => rename(scratch, this.pathOf(name))),
      abort: () => this.unlink(scratch),
    };
  }

  draftName(name: string): string {
    return `${scratchStem(name)}candidate`;
  }

  publish(name: string): Promise<void> {
    return this.calls.inTurn(() => publish(this.pathOf(this.draftName(name)), this.pathOf(name)));
  }

  async remove(name: string): Promise<void> {
    await this.unlink(this.pathOf(name));
    await this.flush(dirname(this.pathOf(name))).catch(ignoring('ENOENT'));
  }

  async removeUnfinished(name: string): Promise<void> {
    const stem = this.pathOf(scratchStem(name));
    for (const entry of await this.calls.inTurn(() => listDirectory(dirname(stem)))) {
      if (entry.startsWith(basename(stem))) await this.unlink(join(dirname(stem), entry));
    }
  }

  keepsVersions(): Promise<boolean> {
    return Promise.resolve(false);
  }

  /** The owner of a file can give itself the right to write, so a mode alone protects nothing. */
  async tryToDestroy(name: string, body: Body, attempt: Attempt) {
    const path = this.pathOf(name);
    const works = (step: Promise<void>) =>
      step.then(() => true, ignoring('EACCES', 'EPERM', 'EROFS'));
    await works(this.calls.inTurn(() => chmod(path, 0o600)));
    if (await works(this.writeAt(path, 0, body, attempt))) return 'overwrite';
    return (await works(this.calls.inTurn(() => unlink(path)))) ? 'delete' : undefined;
  }

  close(): void {
    // Nothing is held between calls.
  }

  private pathOf(name: string): string {
    return join(this.root, name);
  }

  /** Makes the folders below the root, never the root: if that is gone, it is not mounted. */
  private async newScratch(name: string): Promise<string> {
    const scratch = this.pathOf(scratchStem(name) + randomUUID());
    const create = () =>
      this.calls.inTurn(() => writeFile(scratch, '', { flag: 'wx', mode: 0o600 }));
    await create().catch(async (error: unknown) => {
      if (!hasCode(error, 'ENOENT')) throw error;
      let parent = this.root;
      for (const folder of name.split('/').slice(0, -1)) {
        const path = join(parent, folder);
        await this.calls
          .inTurn(() => mkdir(path, 0o700))
          .catch(ignoring('EEXIST'))
          .catch(vanished);
        await this.flush(parent);
        parent = path;
      }
      await create().catch(vanished);
    });
    return scratch;
  }

  private async publishIfAbsent(scratch: string, name: string): Promise<boolean> {
    await this.flush(scratch);
    try {
      await this.calls.inTurn(() => link(scratch, this.pathOf(name)));
    } catch (error) {
      // FAT and some shares have no links, so there it is a look and then a rename.
      if (!hasCode(error, 'EEXIST', 'EPERM', 'ENOTSUP', 'ENOSYS')) throw error;
      if (await this.stat(name)) return false;
      await this.calls.inTurn(() => rename(scratch, this.pathOf(name)));
    }
    await this.flush(dirname(scratch));
    return true;
  }

  private writeAt(path: string, start: number, body: Body, attempt: Attempt): Promise<void> {
    const options = { flags: 'r+', start, highWaterMark: BLOCK_BYTES, fs: this.calls.fs };
    return pipeline(body.send(attempt), createWriteStream(path, options), {
      signal: attempt.signal,
    });
  }

  private flush(path: string): Promise<void> {
    return this.calls.inTurn(() => syncPath(path));
  }

  private unlink(path: string): Promise<void> {
    return this.calls.inTurn(() => rm(path, { force: true }));
  }
}

/** How the names of all unfinished work on an object begin, its draft's included. */
function scratchStem(name: string): string {
  const base = basename(name);
  return join(dirname(name), `${base.startsWith(SCRATCH_PREFIX) ? '' : SCRATCH_PREFIX}${base}.`);
}

function unusable(error: unknown): never {
  if (hasCode(error, 'ENOSPC', 'EDQUOT')) throw error;
  throw destinationInvalid(`using it gave ${codeOf(error) ?? 'an error'}.`);
}

function vanished(error: unknown): never {
  if (!hasCode(error, 'ENOENT')) throw error;
  throw new DestinationUnavailable('its folder is gone. Check that it is mounted.', 'lasting');
}
