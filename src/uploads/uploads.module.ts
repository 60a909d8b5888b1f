import { Module } from '@nestjs/common';
import { TypeOrmModule } from '@nestjs/typeorm';
import { Document } from '../platform/database/entities/document.entity.js';
import { CleanupService } from './cleanup/cleanup.service.js';
import { UploadFinder } from './upload-finder.js';
import { UploadsController } from './uploads.controller.js';
import { UploadsService } from './uploads.service.js';

@Module({
  imports: [TypeOrmModule.forFeature([Document])],
  controllers: [UploadsController],
  providers: [CleanupService, UploadFinder, UploadsService],
  exports: [UploadsService],
})
export class UploadsModule {}
