import { unlink } from 'node:fs/promises';
import { join } from 'node:path';
import { Injectable, Logger, type OnModuleInit } from '@nestjs/common';
import { InjectRepository } from '@nestjs/typeorm';
import { Repository } from 'typeorm';
import { capturesFinished } from '../../engine/base/cell-locks.js';
import { hasCode, messageOf } from '../../engine/base/errors.js';
import { every, notAtOnce } from '../../engine/policy/interval.js';
import { HOUSEKEEPING } from '../../engine/policy/jobs.js';
import { Scheduler } from '../../engine/scheduler.js';
import { AppConfig } from '../../platform/config/app-config.js';
import { Document } from '../../platform/database/entities/document.entity.js';
import { WriteGate } from '../../platform/database/write-gate.js';
import { EngineWorkers } from '../../platform/engine-workers.js';
import type { CleanupResultDto } from '../upload.dto.js';
import type * as Orphans from './orphans.js';

/** The first run waits a day as well, so that merely opening a folder deletes nothing. */
const DAILY = notAtOnce(every(24 * 3600_000));

/** An upload's file is named by a UUID. A person put any other there, so it goes only on request. */
const NAME_OF_UPLOAD = /^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}(\.|$)/;

/** Relay and a clear delete documents without knowing of these tables. */
const FORGET_DELETED = ['relay_ops_document_readings', 'relay_ops_document_hashes'].map(
  (table) => `DELETE FROM ${table} WHERE document_id NOT IN (SELECT id FROM documents)`,
);

@Injectable()
export class CleanupService implements OnModuleInit {
  private readonly logger = new Logger(CleanupService.name);

  constructor(
    private readonly config: AppConfig,
    private readonly gate: WriteGate,
    private readonly workers: EngineWorkers,
    private readonly scheduler: Scheduler,
    @InjectRepository(Document) private readonly documents: Repository<Document>,
  ) {}

  onModuleInit(): void {
    this.scheduler.add({
      ...HOUSEKEEPING,
      name: 'upload-cleanup',
      interval: () => DAILY,
      run: () => this.runUnattended(),
    });
  }

  removeOrphans(names = /^/): Promise<CleanupResultDto> {
    return this.gate.pass(async () => {
      const result: CleanupResultDto = { deleted: [], errors: [] };
      const orphans = (await this.findOrphans()).filter((name) => names.test(name));
      if (orphans.length > 0) await capturesFinished(this.config.cell);
      for (const name of orphans) {
        try {
          await unlink(join(this.config.cell.uploads, name));
          result.deleted.push(name);
        } catch (error) {
          if (!hasCode(error, 'ENOENT')) result.errors.push(`${name}: ${messageOf(error)}`);
        }
      }
      return result;
    });
  }

  private async runUnattended(): Promise<void> {
    for (const sql of FORGET_DELETED) await this.gate.transaction((manager) => manager.query(sql));
    // Files without any document may mean a lost database, and then they are all that is left.
    if (!(await this.documents.exists())) return;
    const { deleted, errors } = await this.removeOrphans(NAME_OF_UPLOAD);
    if (deleted.length > 0) this.logger.log({ msg: 'Removed orphaned uploads', deleted });
    if (errors.length > 0) this.logger.warn({ msg: 'Could not remove orphaned uploads', errors });
  }

  private async findOrphans(): Promise<string[]> {
    const run = this.workers.tasks<typeof Orphans>('uploads/cleanup/orphans.js');
    return run('findOrphans', this.config.cell).catch((error: unknown) => {
      this.logger.error(error);
      return [];
    });
  }
}
