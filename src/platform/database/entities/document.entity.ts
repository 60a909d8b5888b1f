import { Column, Entity } from 'typeorm';
import { TimestampedEntity } from './timestamped.entity.js';

export const DOCUMENT_DIRECTIONS = ['input', 'output'] as const;
export type DocumentDirection = (typeof DOCUMENT_DIRECTIONS)[number];

export const DOCUMENT_STATUSES = ['uploaded', 'processing', 'ready', 'error'] as const;
export type DocumentStatus = (typeof DOCUMENT_STATUSES)[number];

@Entity('documents')
export class Document extends TimestampedEntity {
  @Column('text', { nullable: true })
  taskId!: string | null;

  @Column('text', { nullable: true })
  projectId!: string | null;

  @Column('text')
  filename!: string;

  @Column('text')
  originalName!: string;

  @Column('text')
  mimeType!: string;

  @Column('integer')
  size!: number;

  @Column('text')
  storagePath!: string;

  @Column('integer', { default: 1 })
  version!: number;

  @Column('text', { default: 'input' })
  direction!: DocumentDirection;

  @Column('text', { nullable: true })
  category!: string | null;

  @Column('text', { default: 'uploaded' })
  status!: DocumentStatus;

  @Column('text', { nullable: true })
  extractedText!: string | null;

  @Column('text', { nullable: true })
  processedPath!: string | null;

  @Column('text', { nullable: true })
  processingError!: string | null;

  @Column('text', { nullable: true, default: 'upload' })
  source!: string | null;

  @Column('text', { nullable: true })
  conversationId!: string | null;

  @Column('text', { nullable: true })
  messageId!: string | null;
}
