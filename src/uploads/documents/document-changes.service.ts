import { Injectable } from '@nestjs/common';
import type { EntityManager } from 'typeorm';
import { DocumentReading } from '../../platform/database/entities/document-reading.entity.js';
import { Document } from '../../platform/database/entities/document.entity.js';
import { Project } from '../../platform/database/entities/project.entity.js';
import { Task } from '../../platform/database/entities/task.entity.js';
import { requireReferences } from '../../platform/database/references.js';
import { storedNow } from '../../platform/database/time-column.js';
import { WriteGate } from '../../platform/database/write-gate.js';
import { ExtractionService } from '../extraction/extraction.service.js';
import { documentNotFound } from '../upload.errors.js';
import type { UpdateDocumentDto } from './document.dto.js';
import { DocumentsService } from './documents.service.js';

@Injectable()
export class DocumentChangesService {
  constructor(
    private readonly gate: WriteGate,
    private readonly documents: DocumentsService,
    private readonly extraction: ExtractionService,
  ) {}

  async update(id: string, { charset, ...columns }: UpdateDocumentDto): Promise<void> {
    const readsAgain = charset !== undefined;
    await this.gate.transaction(async (manager) => {
      await requireReferences(manager, Task, [columns.taskId]);
      await requireReferences(manager, Project, [columns.projectId]);
      await change(manager, id, { ...columns, ...(readsAgain && { status: 'uploaded' }) });
      if (readsAgain) {
        await manager.upsert(DocumentReading, { documentId: id, charset }, ['documentId']);
      }
    });
    if (readsAgain) this.extraction.enqueue(id);
  }

  async extractAgain(id: string): Promise<void> {
    await this.documents.fileOf(id);
    await this.gate.transaction((manager) => change(manager, id, { status: 'uploaded' }));
    this.extraction.enqueue(id);
  }
}

async function change(manager: EntityManager, id: string, columns: Partial<Document>) {
  const { affected } = await manager.update(Document, id, { ...columns, updatedAt: storedNow() });
  if (!affected) throw documentNotFound();
}
