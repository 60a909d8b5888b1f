import { setImmediate as nextTurn } from 'node:timers/promises';
import { Injectable } from '@nestjs/common';
import { DataSource } from 'typeorm';
import type { DocumentReading } from '../../platform/database/entities/document-reading.entity.js';
import type { Document } from '../../platform/database/entities/document.entity.js';
import { FIRST_READER_VERSION, kindOf } from './formats.js';
import type { DocumentSettingsDto } from './ocr/ocr-settings.dto.js';
import { OcrSettings } from './ocr/ocr-settings.js';

type Row = Pick<Document, 'id' | 'mimeType' | 'filename' | 'originalName'> &
  Pick<DocumentReading, 'readerVersion' | 'ocrLanguages'>;

const NEXT_DOCUMENTS = `
  SELECT id, mime_type AS mimeType, filename, original_name AS originalName,
    reader_version AS readerVersion, ocr_languages AS ocrLanguages
  FROM documents LEFT JOIN relay_ops_document_readings ON document_id = id
  WHERE id > ? ORDER BY id LIMIT 200`;

/** Finds the documents of which more would be read today than when they were last read. */
@Injectable()
export class OutdatedDocuments {
  constructor(
    private readonly database: DataSource,
    private readonly ocrSettings: OcrSettings,
  ) {}

  async find(signal: AbortSignal): Promise<string[]> {
    const outdated: string[] = [];
    let ocr: DocumentSettingsDto | undefined;
    for await (const row of this.documents(signal)) {
      if ((row.readerVersion ?? FIRST_READER_VERSION) < kindOf(row).readerVersion) {
        outdated.push(row.id);
      } else if (row.ocrLanguages !== null) {
        ocr ??= await this.ocrSettings.describe();
        if (!ocr.ocrNeeds && row.ocrLanguages !== ocr.ocrLanguages) outdated.push(row.id);
      }
    }
    return outdated;
  }

  private async *documents(signal: AbortSignal): AsyncGenerator<Row> {
    for (let after: string | undefined = ''; after !== undefined;) {
      await nextTurn(undefined, { signal });
      const rows: Row[] = await this.database.query(NEXT_DOCUMENTS, [after]);
      yield* rows;
      after = rows.at(-1)?.id;
    }
  }
}
