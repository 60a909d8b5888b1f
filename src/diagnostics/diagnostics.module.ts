import { Module } from '@nestjs/common';
import { TypeOrmModule } from '@nestjs/typeorm';
import { ChatMessage } from '../platform/database/entities/chat-message.entity.js';
import { ChatStreamsController } from './chat-streams.controller.js';
import { ChatStreamsService } from './chat-streams.service.js';
import { StaleMessagesJob } from './stale-messages.job.js';

@Module({
  imports: [TypeOrmModule.forFeature([ChatMessage])],
  controllers: [ChatStreamsController],
  providers: [ChatStreamsService, StaleMessagesJob],
})
export class DiagnosticsModule {}
