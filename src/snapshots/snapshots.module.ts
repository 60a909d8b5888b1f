import { Module } from '@nestjs/common';
import { TypeOrmModule } from '@nestjs/typeorm';
import { Snapshot } from '../platform/database/entities/snapshot.entity.js';
import { Task } from '../platform/database/entities/task.entity.js';
import { Catalogue } from './catalogue/catalogue.js';
import { Reconciler } from './catalogue/reconciler.js';
import { RestoreController } from './restore/restore.controller.js';
import { RestoreService } from './restore/restore.service.js';
import { AutoBackupJob } from './schedule/auto-backup.job.js';
import { BackupSettingsController } from './schedule/backup-settings.controller.js';
import { RetentionJob } from './schedule/retention.job.js';
import { RetentionService } from './schedule/retention.service.js';
import { SnapshotEngine } from './snapshot-engine.js';
import { SnapshotRecorder } from './snapshot-recorder.js';
import { SnapshotsController } from './snapshots.controller.js';
import { SnapshotsService } from './snapshots.service.js';
import { SnapshotImportService } from './tools/snapshot-import.service.js';
import { SnapshotReaderService } from './tools/snapshot-reader.service.js';
import { SnapshotToolsController } from './tools/snapshot-tools.controller.js';
import { VerificationJob } from './verification/verification.job.js';
import { VerificationService } from './verification/verification.service.js';

@Module({
  imports: [TypeOrmModule.forFeature([Snapshot, Task])],
  // Routes match in this order, and `settings` must not be taken for an id.
  controllers: [
    BackupSettingsController,
    SnapshotsController,
    RestoreController,
    SnapshotToolsController,
  ],
  providers: [
    AutoBackupJob,
    Catalogue,
    Reconciler,
    RestoreService,
    RetentionJob,
    RetentionService,
    SnapshotEngine,
    SnapshotImportService,
    SnapshotReaderService,
    SnapshotRecorder,
    SnapshotsService,
    VerificationJob,
    VerificationService,
  ],
  exports: [RetentionService, SnapshotsService, VerificationService],
})
export class SnapshotsModule {}
