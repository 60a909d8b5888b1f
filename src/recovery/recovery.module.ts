import { Module } from '@nestjs/common';
import { BundleUpkeep } from './bundle-upkeep.js';
import { RecoveryController } from './recovery.controller.js';
import { BundleRetentionController } from './retention.controller.js';
import { BundleJob } from './schedule/bundle.job.js';
import { DrillJob } from './schedule/drill.job.js';
import { PruneJob } from './schedule/prune.job.js';
import { RecoverySettingsController } from './schedule/recovery-settings.controller.js';

@Module({
  controllers: [RecoveryController, BundleRetentionController, RecoverySettingsController],
  providers: [BundleJob, BundleUpkeep, DrillJob, PruneJob],
})
export class RecoveryModule {}
