import { Column, Entity, PrimaryColumn } from 'typeorm';

/** How a document's text is read. Relay's table has no columns for it, and is never altered. */
@Entity('relay_ops_document_readings')
export class DocumentReading {
  @PrimaryColumn('text')
  documentId!: string;

  /** As the upload declared it. */
  @Column('text', { nullable: true })
  charset!: string | null;

  @Column('integer', { nullable: true })
  readerVersion!: number | null;

  /** Null if the document needed no OCR, and empty if it did but OCR was not installed. */
  @Column('text', { nullable: true })
  ocrLanguages!: string | null;
}
