import { ApiProperty, IntersectionType } from '@nestjs/swagger';
import {
  USAGE_STATUSES,
  type UsageStatus,
} from '../../platform/database/entities/usage-entry.entity.js';
import { PageQuery } from '../../platform/http/paging.dto.js';
import { ChoiceFilterField, FilterField } from '../../platform/http/request-fields.js';
import { ApiInteger, ApiNullable } from '../../platform/http/response-fields.js';
import { TimeRange } from '../time-range.dto.js';

/** The times are those at which a run finished. */
export class UsageFilter extends TimeRange {
  @FilterField('A run without a project counts for that of its task.') projectId?: string;
  @FilterField() taskId?: string;
  @FilterField() modelId?: string;
  @FilterField() runtimeId?: string;
  @ChoiceFilterField(USAGE_STATUSES) status?: UsageStatus;
}

export class UsageListQuery extends IntersectionType(UsageFilter, PageQuery) {}

export class UsageSumDto {
  @ApiInteger() runs!: number;
  @ApiInteger('Runs whose cost is not known, and so is not in `costMicros`.') unpricedRuns!: number;
  @ApiInteger() inputTokens!: number;
  @ApiInteger() outputTokens!: number;
  @ApiInteger() totalTokens!: number;
  @ApiInteger('Millionths of a US dollar.') costMicros!: number;
}

export class DayUsageDto extends UsageSumDto {
  @ApiProperty({ format: 'date', description: 'In the server’s time zone.' }) day!: string;
}

export class ModelUsageDto extends UsageSumDto {
  @ApiNullable('string') modelId!: string | null;
}

export class ProjectUsageDto extends UsageSumDto {
  @ApiNullable('string') projectId!: string | null;
  @ApiNullable('string') projectName!: string | null;
}

export class UsageTotalsDto {
  @ApiProperty() total!: UsageSumDto;

  @ApiProperty({ type: [DayUsageDto], description: 'The days that have runs, oldest first.' })
  byDay!: DayUsageDto[];

  @ApiProperty({ type: [ModelUsageDto], description: 'The costliest first.' })
  byModel!: ModelUsageDto[];

  @ApiProperty({ type: [ProjectUsageDto], description: 'The costliest first.' })
  byProject!: ProjectUsageDto[];
}
