import { Module } from '@nestjs/common';
import { MomentsController } from './moments.controller.js';
import { TimelineController } from './timeline.controller.js';

@Module({ controllers: [TimelineController, MomentsController] })
export class TimelineModule {}
