import { ApiProperty, IntersectionType } from '@nestjs/swagger';
import { ApiInteger, ApiNullable } from '../../platform/http/response-fields.js';

const Trend = (length: number, description: string) =>
  ApiProperty({ type: 'integer', isArray: true, minItems: length, maxItems: length, description });

export class ActivityDto {
  @ApiInteger() tasksRunning!: number;
  @ApiInteger() tasksFailed!: number;
  @ApiInteger() completedToday!: number;
  @ApiInteger() activeProjects!: number;
  @ApiInteger() activeWorkflows!: number;
  @ApiInteger('Unread requests for permission.') reviewPending!: number;
  @ApiInteger('Documents whose text is yet to be extracted.') pendingExtractions!: number;
  @ApiInteger('Millionths of a US dollar, as are all costs.') costTodayMicros!: number;
  @ApiInteger('In this calendar month.') costToDateMicros!: number;
}

export class BudgetDto {
  @ApiNullable('integer') budgetMonthlyCapMicros!: number | null;
  @ApiNullable('integer', 'The price of the Claude plan.') planPricedMonthlyMicros!: number | null;
}

export class RuntimeDto {
  @ApiNullable('string') runtimeLabel!: string | null;
  @ApiNullable('string') providerId!: string | null;
  @ApiNullable('string') runtimeSdkVersion!: string | null;
}

export class TrendsDto {
  @Trend(24, 'Log rows per local hour, the current hour last.') agentActivity24h!: number[];
  @Trend(7, 'Completed tasks per local day, today last.') completions7d!: number[];
  @Trend(7, 'Failed tasks per local day, today last.') failures7d!: number[];
}

export class HostDto {
  @ApiProperty() cwd!: string;
  @ApiProperty() folderName!: string;
  @ApiNullable('string') branch!: string | null;
  @ApiNullable('integer', 'One-minute load per core; may exceed 100.') cpuLoadPct!: number | null;
  @ApiNullable('integer') memUsedPct!: number | null;
}

export class TelemetryDto extends IntersectionType(ActivityDto, BudgetDto, RuntimeDto) {
  @ApiProperty() trends!: TrendsDto;
  @ApiProperty() host!: HostDto;
}

export const TELEMETRY_ERROR = 'TelemetrySnapshotError';

export class TelemetryErrorDto {
  @ApiProperty({ enum: [TELEMETRY_ERROR] }) error!: string;
  @ApiProperty() message!: string;
}
