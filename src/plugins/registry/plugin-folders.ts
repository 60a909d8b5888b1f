import { join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { Injectable, Logger } from '@nestjs/common';
import { z } from 'zod';
import { describeError } from '../../engine/errors.js';
import { writeJsonDurably } from '../../engine/io/durable.js';
import { readJsonIfValid } from '../../engine/io/json-file.js';
import { AppConfig } from '../../platform/config/app-config.js';
import type { Plugin } from '../loading/plugin.js';
import { foldersOf, type KnownFolders } from './kept-rows.js';

/** Remembers whose folder is whose. Without that memory more rows are kept, never fewer. */
@Injectable()
export class PluginFolders {
  private readonly logger = new Logger(PluginFolders.name);
  private readonly file: string;

  constructor({ cell }: AppConfig) {
    this.file = join(cell.state, 'plugin-folders.json');
  }

  async recall(): Promise<KnownFolders> {
    return (await readJsonIfValid(this.file, z.record(z.string(), z.string()))) ?? {};
  }

  async remember(plugins: Plugin[], before: KnownFolders): Promise<void> {
    const folders = foldersOf(plugins, before);
    if (isDeepStrictEqual(folders, { ...before })) return;
    await writeJsonDurably(this.file, folders).catch((error: unknown) =>
      this.logger.warn(`The plugins’ folders were not noted: ${describeError(error)}`),
    );
  }
}
