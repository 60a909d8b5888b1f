import { Injectable, Logger, type OnApplicationShutdown, type OnModuleInit } from '@nestjs/common';
import { InjectRepository } from '@nestjs/typeorm';
import { Mutex } from 'async-mutex';
import { type EntityManager, Repository } from 'typeorm';
import { searchIndexFile } from '../../engine/base/cell-layout.js';
import { CodedError, describeError } from '../../engine/base/errors.js';
import { pathExists } from '../../engine/base/io/paths.js';
import { WorkerPool } from '../../engine/base/workers/worker-pool.js';
import { every, notAtOnce } from '../../engine/policy/interval.js';
import { HOUSEKEEPING } from '../../engine/policy/jobs.js';
import { Scheduler } from '../../engine/scheduler.js';
import { AppConfig } from '../../platform/config/app-config.js';
import { DocumentReading } from '../../platform/database/entities/document-reading.entity.js';
import { Document } from '../../platform/database/entities/document.entity.js';
import { Project } from '../../platform/database/entities/project.entity.js';
import { Task } from '../../platform/database/entities/task.entity.js';
import { requireReferences } from '../../platform/database/references.js';
import { storedNow } from '../../platform/database/time-column.js';
import { WriteGate } from '../../platform/database/write-gate.js';
import type { Page } from '../../platform/http/paging.dto.js';
import { ExtractionService } from '../extraction/extraction.service.js';
import { type Upload, UploadFinder } from '../upload-finder.js';
import { documentNotFound, fileNotFound } from '../upload.errors.js';
import type * as Queries from './document-queries.js';
import type {
  DocumentDto,
  DocumentQuery,
  ListedDocumentDto,
  UpdateDocumentDto,
} from './document.dto.js';

const HOURLY = notAtOnce(every(3600_000));

@Injectable()
export class DocumentsService implements OnModuleInit, OnApplicationShutdown {
  private readonly logger = new Logger(DocumentsService.name);
  /** Only one search uses the index at a time, which leaves the second thread for browsing. */
  private readonly indexMutex = new Mutex();
  private readonly workers = new WorkerPool({ threads: 2 });
  private readonly run = this.workers.tasks<typeof Queries>(
    'uploads/documents/document-queries.js',
  );
  private stopped = false;

  constructor(
    private readonly config: AppConfig,
    private readonly gate: WriteGate,
    private readonly finder: UploadFinder,
    private readonly extraction: ExtractionService,
    private readonly scheduler: Scheduler,
    @InjectRepository(Document) private readonly documents: Repository<Document>,
  ) {}

  onModuleInit(): void {
    this.scheduler.add({
      ...HOUSEKEEPING,
      name: 'search-erasure',
      interval: () => HOURLY,
      run: () => this.eraseDeletedWords(),
    });
  }

  async onApplicationShutdown(): Promise<void> {
    this.stopped = true;
    await this.indexMutex.waitForUnlock();
    await this.workers.close();
  }

  list(query: DocumentQuery): Promise<Page<ListedDocumentDto>> {
    if (!query.search?.trim()) return this.run('listDocuments', this.config.cell, query);
    return this.withCurrentIndex(() => this.run('searchDocuments', this.config.cell, query));
  }

  async get(id: string): Promise<DocumentDto> {
    const document = await this.run('getDocument', this.config.cell, id);
    if (!document) throw documentNotFound();
    return document;
  }

  async fileOf(id: string): Promise<Upload> {
    const upload = await this.finder.ofDocument(id);
    if (upload) return upload;
    throw (await this.documents.existsBy({ id })) ? fileNotFound() : documentNotFound();
  }

  async update(id: string, { charset, ...columns }: UpdateDocumentDto): Promise<void> {
    const readsAgain = charset !== undefined;
    await this.gate.transaction(async (manager) => {
      await requireReferences(manager, Task, [columns.taskId]);
      await requireReferences(manager, Project, [columns.projectId]);
      await updateRow(manager, id, { ...columns, ...(readsAgain && { status: 'uploaded' }) });
      if (readsAgain) {
        await manager.upsert(DocumentReading, { documentId: id, charset }, ['documentId']);
      }
    });
    if (readsAgain) this.extraction.enqueue(id);
  }

  async extractAgain(id: string): Promise<void> {
    await this.fileOf(id);
    await this.gate.transaction((manager) => updateRow(manager, id, { status: 'uploaded' }));
    this.extraction.enqueue(id);
  }

  /** Any program may delete a document, and no search need follow. */
  private async eraseDeletedWords(): Promise<void> {
    const { cell } = this.config;
    if (pathExists(searchIndexFile(cell)))
      await this.withCurrentIndex(() => this.run('eraseDeletedWords', cell));
  }

  /** A damaged index fails in many ways, so any failure is retried once on a rebuilt index. */
  private withCurrentIndex<T>(use: () => Promise<T>): Promise<T> {
    return this.indexMutex.runExclusive(async () => {
      try {
        return await this.updateIndex().then(use);
      } catch (error) {
        if (this.stopped) throw error;
        this.logger.warn(`Rebuilding the search index: ${describeError(error)}`);
        await this.run('discardIndex', this.config.cell);
        return this.updateIndex().then(use);
      }
    });
  }

  private async updateIndex(): Promise<void> {
    while (!this.stopped) if (await this.run('updateIndex', this.config.cell)) return;
    throw new CodedError('unavailable', 'SERVER_STOPPING', 'The server is stopping.', {
      isTransient: true,
    });
  }
}

async function updateRow(manager: EntityManager, id: string, columns: Partial<Document>) {
  const { affected } = await manager.update(Document, id, { ...columns, updatedAt: storedNow() });
  if (!affected) throw documentNotFound();
}
