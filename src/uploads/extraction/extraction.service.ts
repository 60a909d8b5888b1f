import { setTimeout as sleep } from 'node:timers/promises';
import {
  Injectable,
  Logger,
  type OnApplicationBootstrap,
  type OnModuleDestroy,
} from '@nestjs/common';
import { InjectRepository } from '@nestjs/typeorm';
import { In, Repository } from 'typeorm';
import { describeError, ignoring } from '../../engine/errors.js';
import { CellEvents } from '../../platform/cell-events.js';
import { AppConfig } from '../../platform/config/app-config.js';
import { Document } from '../../platform/database/entities/document.entity.js';
import { storedNow } from '../../platform/database/time-column.js';
import { WriteGate } from '../../platform/database/write-gate.js';
import { locateFile, type StoredFile } from '../stored-file.js';
import { type Extraction, failed } from './extract-text.js';
import { ExtractionLimits } from './extraction-limits.js';
import { Extractor } from './extractor.js';
import { formatsOf, likelyType } from './formats.js';

const RETRY_MS = 5_000;

const pending = () => ({ status: In(['uploaded', 'processing']) });

/** Extracts text in the background. The rows' statuses are the lasting record of what is left. */
@Injectable()
export class ExtractionService implements OnApplicationBootstrap, OnModuleDestroy {
  private readonly logger = new Logger(ExtractionService.name);
  private readonly queue = new Set<string>();
  /** Aborted when the Cell's content is replaced, so that no older result lands on it. */
  private content = new AbortController();
  private working?: Promise<void>;
  private stopped = false;

  constructor(
    private readonly config: AppConfig,
    private readonly gate: WriteGate,
    private readonly events: CellEvents,
    private readonly extractor: Extractor,
    private readonly limits: ExtractionLimits,
    @InjectRepository(Document) private readonly documents: Repository<Document>,
  ) {}

  async onApplicationBootstrap(): Promise<void> {
    if (this.config.role !== 'server') return;
    this.events.onReplaced(() => this.resume());
    await this.resume();
  }

  async onModuleDestroy(): Promise<void> {
    this.stopped = true;
    this.abandonWork();
    await this.idle();
    this.extractor.release();
  }

  enqueue(documentId: string): void {
    if (this.stopped) return;
    this.queue.add(documentId);
    this.working ??= this.work();
  }

  /** Resolves once nothing is pending. That takes an open write gate. */
  async idle(): Promise<void> {
    await this.working;
  }

  /** Like `idle`, but gives up after the time that one document may take. The work goes on. */
  async idleOrOverdue(): Promise<void> {
    await Promise.race([this.idle(), sleep(this.limits.seconds * 1000, undefined, { ref: false })]);
  }

  private async resume(): Promise<void> {
    this.abandonWork();
    const documents = await this.documents.find({ where: pending(), select: { id: true } });
    for (const { id } of documents) this.enqueue(id);
  }

  private abandonWork(): void {
    this.queue.clear();
    this.content.abort();
    this.content = new AbortController();
  }

  private async work(): Promise<void> {
    // A set's iterator also visits what is added meanwhile.
    for (const id of this.queue) {
      this.queue.delete(id);
      const { signal } = this.content;
      try {
        await this.extract(id, signal);
      } catch (error) {
        if (signal.aborted) continue;
        this.logger.warn(`Extraction of ${id} will be retried: ${describeError(error)}`);
        this.queue.add(id);
        await sleep(RETRY_MS, undefined, { signal }).catch(ignoring('ABORT_ERR'));
      }
    }
    this.working = undefined;
  }

  private async extract(id: string, signal: AbortSignal): Promise<void> {
    await this.record(id, { status: 'processing' }, signal);
    const document = await this.documents.findOneBy({ id, ...pending() });
    if (document) await this.record(id, await this.read(document, signal), signal);
  }

  private async read(document: Document, signal: AbortSignal): Promise<Extraction> {
    let file: StoredFile | undefined;
    try {
      file = await locateFile(this.config.cell, document);
    } catch (error) {
      return failed(`Could not reach the file: ${describeError(error)}`);
    }
    if (!file) return failed('The file is missing');
    const type = likelyType(document.mimeType, document.originalName);
    const formats = formatsOf(type, document.originalName);
    if (formats.length === 0) {
      const processingError = `No processor for MIME type: ${type}`;
      return { status: 'ready', extractedText: null, processingError };
    }
    return this.extractor.extract({ path: file.path, formats, limits: this.limits }, signal);
  }

  /** Leaves alone a document that was deleted meanwhile, or that Relay has finished. */
  private async record(id: string, change: Partial<Document>, signal: AbortSignal): Promise<void> {
    await this.gate.whenOpen();
    signal.throwIfAborted();
    await this.gate.transaction((manager) =>
      manager.update(Document, { id, ...pending() }, { ...change, updatedAt: storedNow() }),
    );
  }
}
