import { Module } from '@nestjs/common';
import { UploadsModule } from '../uploads/uploads.module.js';
import { DataController } from './data.controller.js';
import { DataService } from './data.service.js';
import { WipeSnapshot } from './wipe/wipe-snapshot.js';

@Module({
  imports: [UploadsModule],
  controllers: [DataController],
  providers: [DataService, WipeSnapshot],
})
export class DataModule {}
