import { Injectable } from '@nestjs/common';
import { InjectRepository } from '@nestjs/typeorm';
import { Repository } from 'typeorm';
import { listDirectory } from '../engine/io/durable.js';
import { AppConfig } from '../platform/config/app-config.js';
import { Document } from '../platform/database/entities/document.entity.js';
import { fileBelow, idOf, locateFile, type StoredFile } from './stored-file.js';
import { fileNotFound } from './upload.errors.js';

/** A file on disk, with the name that its owner knows it by. */
export interface Upload extends StoredFile {
  originalName: string;
  /** An orphan has none. */
  documentId?: string;
}

/** Finds the file that a request names. A document's id or file name needs no directory scan. */
@Injectable()
export class UploadFinder {
  constructor(
    private readonly config: AppConfig,
    @InjectRepository(Document) private readonly documents: Repository<Document>,
  ) {}

  byPrefix(prefix: string): Promise<Upload> {
    return this.find(prefix, (name) => name.startsWith(prefix));
  }

  byWholeName(idOrFilename: string): Promise<Upload> {
    return this.find(idOrFilename, (name) => idOf(name) === idOrFilename);
  }

  async ofDocument(id: string): Promise<Upload | undefined> {
    const document = await this.findDocument({ id });
    const file = document && (await locateFile(this.config.cell, document));
    return file ? { ...file, originalName: document.originalName, documentId: id } : undefined;
  }

  private async find(key: string, matches: (name: string) => boolean): Promise<Upload> {
    const direct = (await this.ofDocument(key)) ?? (await this.named(key));
    if (direct) return direct;
    for (const name of (await listDirectory(this.config.cell.uploads)).filter(matches).sort()) {
      const upload = await this.named(name);
      if (upload) return upload;
    }
    throw fileNotFound();
  }

  private async named(filename: string): Promise<Upload | undefined> {
    const file = await fileBelow(this.config.cell.uploads, filename);
    if (!file) return undefined;
    // Only the first of these has an index, and it finds every name that was generated.
    const document =
      (await this.findDocument({ id: idOf(filename), filename })) ??
      (await this.findDocument({ filename }));
    const isItsFile =
      document && (await locateFile(this.config.cell, document))?.path === file.path;
    return isItsFile
      ? { ...file, originalName: document.originalName, documentId: document.id }
      : { ...file, originalName: filename };
  }

  private findDocument(where: { id?: string; filename?: string }): Promise<Document | null> {
    return this.documents.findOne({
      where,
      select: { id: true, filename: true, originalName: true, storagePath: true },
    });
  }
}
