import { Module } from '@nestjs/common';
import { UploadsModule } from '../uploads/uploads.module.js';
import { DataController } from './data.controller.js';
import { DataService } from './data.service.js';

@Module({ imports: [UploadsModule], controllers: [DataController], providers: [DataService] })
export class DataModule {}
