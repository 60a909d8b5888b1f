import { Module } from '@nestjs/common';
import { TypeOrmModule } from '@nestjs/typeorm';
import { Document } from '../platform/database/entities/document.entity.js';
import { CleanupService } from './cleanup/cleanup.service.js';
import { DocumentsController } from './documents/documents.controller.js';
import { DocumentsService } from './documents/documents.service.js';
import { ExtractionLimits } from './extraction/extraction-limits.js';
import { ExtractionService } from './extraction/extraction.service.js';
import { Extractor } from './extraction/extractor.js';
import { UploadFinder } from './upload-finder.js';
import { UploadsController } from './uploads.controller.js';
import { UploadsService } from './uploads.service.js';

@Module({
  imports: [TypeOrmModule.forFeature([Document])],
  controllers: [UploadsController, DocumentsController],
  providers: [
    CleanupService,
    DocumentsService,
    ExtractionLimits,
    ExtractionService,
    Extractor,
    UploadFinder,
    UploadsService,
  ],
  exports: [ExtractionService],
})
export class UploadsModule {}
