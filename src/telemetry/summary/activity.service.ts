import { Injectable } from '@nestjs/common';
import { DataSource } from 'typeorm';
import { RUNTIME_IDS } from '../../platform/runtimes.js';
import type { ActivityDto, TrendsDto } from './telemetry.dto.js';
import { lastSpans, localDay, localHour, localMonth, type Span } from './time-buckets.js';

const countOf = (rows: string) => `(SELECT count(*) FROM ${rows})`;

const COST_IN_SPAN = `(
  SELECT round(total(cost_micros)) FROM usage_ledger
  WHERE finished_at >= ? AND finished_at < ?
    -- The plus keeps SQLite off Relay's index of runtimes, which would span all time.
    AND +runtime_id IN (${RUNTIME_IDS.map((id) => `'${id}'`).join()}))`;

const FIGURES = `SELECT
  ${countOf("tasks WHERE status = 'running'")} AS tasksRunning,
  ${countOf("tasks WHERE status = 'failed'")} AS tasksFailed,
  ${countOf("tasks WHERE status = 'completed' AND updated_at >= ?")} AS completedToday,
  ${countOf("projects WHERE status = 'active'")} AS activeProjects,
  ${countOf("workflows WHERE status = 'active'")} AS activeWorkflows,
  ${countOf("notifications WHERE type = 'permission_required' AND read = 0")} AS reviewPending,
  ${countOf("documents WHERE status IN ('uploaded', 'processing')")} AS pendingExtractions,
  ${COST_IN_SPAN} AS costTodayMicros,
  ${COST_IN_SPAN} AS costToDateMicros`;

/** Counts and costs. Those over time read a range of an index, so history does not slow them. */
@Injectable()
export class ActivityService {
  constructor(private readonly database: DataSource) {}

  async figures(now: Date): Promise<ActivityDto> {
    const today = localDay(now);
    const parameters = [today[0], ...today, ...localMonth(now)];
    const [figures] = await this.database.query<[ActivityDto]>(FIGURES, parameters);
    return figures;
  }

  async trends(now: Date): Promise<TrendsDto> {
    const hours = lastSpans(24, (ago) => localHour(now, ago));
    const days = lastSpans(7, (ago) => localDay(now, ago));
    return {
      agentActivity24h: await this.countPer(hours, 'agent_logs', 'timestamp'),
      completions7d: await this.countPer(days, 'tasks', 'updated_at', "status = 'completed'"),
      failures7d: await this.countPer(days, 'tasks', 'updated_at', "status = 'failed'"),
    };
  }

  private async countPer(
    spans: Span[],
    table: string,
    time: string,
    condition = 'TRUE',
  ): Promise<number[]> {
    const inSpan = `${time} >= span.value ->> 0 AND ${time} < span.value ->> 1`;
    const rows = await this.database.query<{ count: number }[]>(
      `SELECT ${countOf(`${table} WHERE ${condition} AND ${inSpan}`)} AS count
       FROM json_each(?) span ORDER BY span.key`,
      [JSON.stringify(spans)],
    );
    return rows.map(({ count }) => count);
  }
}
