import { Module } from '@nestjs/common';
import { SnapshotsModule } from '../snapshots/snapshots.module.js';
import { BundleSnapshots } from './bundle-snapshots.js';
import { RecoveryStatusService } from './recovery-status.service.js';
import { RecoveryController } from './recovery.controller.js';
import { RecoveryService } from './recovery.service.js';
import { BundleJob } from './schedule/bundle.job.js';
import { DrillJob } from './schedule/drill.job.js';
import { RecoverySettingsController } from './schedule/recovery-settings.controller.js';

@Module({
  imports: [SnapshotsModule],
  controllers: [RecoveryController, RecoverySettingsController],
  providers: [BundleJob, BundleSnapshots, DrillJob, RecoveryService, RecoveryStatusService],
  exports: [RecoveryStatusService],
})
export class RecoveryModule {}
