import { ApiProperty, IntersectionType } from '@nestjs/swagger';
import type { AgentLog } from '../../platform/database/entities/agent-log.entity.js';
import { PageQuery } from '../../platform/http/paging.dto.js';
import { FilterField, ReferenceField, TextField } from '../../platform/http/request-fields.js';
import { ApiNullable } from '../../platform/http/response-fields.js';
import { JsonTextField, TimeField } from '../ingest/row-fields.js';
import { TimeRange } from '../time-range.dto.js';

export class CreateLogDto {
  @ReferenceField()
  taskId?: string | null;

  @TextField(200, { description: 'Which agent or program writes.' })
  agentType!: string;

  @TextField(200, { description: 'The kind of event, which `eventType` filters by.' })
  event!: string;

  @JsonTextField()
  payload!: string | null;

  @TimeField('By default, now.')
  timestamp?: Date | null;
}

export class LogDto implements AgentLog {
  @ApiProperty() id!: string;
  @ApiNullable('string') taskId!: string | null;
  @ApiProperty() agentType!: string;
  @ApiProperty() event!: string;
  @ApiNullable('string') payload!: string | null;
  @ApiProperty() timestamp!: Date;
}

export class LogFilter extends TimeRange {
  @FilterField('Only the rows of this task.')
  taskId?: string;

  @FilterField('Only the rows whose `event` is this.')
  eventType?: string;
}

export class LogHistoryQuery extends IntersectionType(LogFilter, PageQuery) {}
