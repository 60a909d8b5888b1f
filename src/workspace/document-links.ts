import { ArrayMaxSize, IsArray, IsString } from 'class-validator';
import { type EntityManager, In, Not } from 'typeorm';
import { Document } from '../platform/database/entities/document.entity.js';
import { requireReferences } from '../platform/database/references.js';
import { storedNow } from '../platform/database/time-column.js';
import { Field } from '../platform/http/request-fields.js';

const MAX_DOCUMENTS = 1000;

export function DocumentIdsField(): PropertyDecorator {
  return Field(
    { type: [String], maxItems: MAX_DOCUMENTS },
    { presence: 'optional', description: 'Its documents. Any others are unlinked, and kept.' },
    IsArray(),
    ArrayMaxSize(MAX_DOCUMENTS),
    IsString({ each: true }),
  );
}

/** Makes `documentIds` the documents of one task or project. */
export async function replaceDocumentLinks(
  manager: EntityManager,
  link: 'taskId' | 'projectId',
  ownerId: string,
  documentIds: string[],
): Promise<void> {
  await requireReferences(manager, Document, documentIds);
  const [listed, updatedAt] = [In(documentIds), storedNow()];
  await manager.update(Document, { [link]: ownerId, id: Not(listed) }, { [link]: null, updatedAt });
  await manager.update(Document, { id: listed }, { [link]: ownerId, updatedAt });
}
