import { Injectable } from '@nestjs/common';
import { Subject } from 'rxjs';
import type { EntityManager } from 'typeorm';
import { AppConfig } from '../../platform/config/app-config.js';
import { AgentLog } from '../../platform/database/entities/agent-log.entity.js';
import { Task } from '../../platform/database/entities/task.entity.js';
import { storedNow } from '../../platform/database/time-column.js';
import { WriteGate } from '../../platform/database/write-gate.js';
import type { Pipeline } from '../../platform/database/writer.js';
import type { LazyPage } from '../../platform/http/paging.dto.js';
import { type Batch, inFormOf } from '../ingest.js';
import { rowIds } from '../row-ids.js';
import { insertRows, requireRowReferences } from '../rows.js';
import { TelemetryWorkers } from '../telemetry-workers.js';
import type { Span } from '../time-range.dto.js';
import type * as Queries from './log-queries.js';
import { LogReader, selectionOf, toAgentLog } from './log-reader.js';
import type { CreateLogDto, LogFilter, LogHistoryQuery } from './log.dto.js';

@Injectable()
export class LogsService {
  private readonly appending = new Subject<void>();
  private readonly appended = new Subject<void>();

  /** Emits just before the rows of a request are written. */
  readonly appending$ = this.appending.asObservable();

  /** Emits once the rows of a request are committed. */
  readonly appended$ = this.appended.asObservable();

  constructor(
    private readonly config: AppConfig,
    private readonly reader: LogReader,
    private readonly gate: WriteGate,
    private readonly workers: TelemetryWorkers,
  ) {}

  async append(batch: Batch<CreateLogDto>): Promise<AgentLog | AgentLog[]> {
    const [newId, now] = [rowIds(), storedNow()];
    const logs = batch.rows.map(({ taskId = null, agentType, event, payload, timestamp }) => ({
      id: newId(),
      taskId,
      agentType,
      event,
      payload,
      timestamp: timestamp ?? now,
    }));
    const answer = await this.gate.create((manager, pipeline) => {
      requireRowReferences(manager, pipeline, logs, { taskId: Task });
      this.insert(manager, pipeline, logs);
      return inFormOf(batch, logs);
    });
    this.announceRows();
    return answer;
  }

  insert(manager: EntityManager, pipeline: Pipeline, logs: AgentLog[]): void {
    this.appending.next();
    insertRows(manager, pipeline, AgentLog, logs);
  }

  /** Whoever commits log rows calls this, so that streams need not wait for their poll. */
  announceRows(): void {
    this.appended.next();
  }

  async history(query: LogHistoryQuery): Promise<LazyPage<AgentLog>> {
    const { limit, offset, cursor } = query;
    const page = { limit, offset, cursor };
    return {
      ...(await this.run('listIds', this.config.cell, selectionOf(query), page)),
      load: (ids) => this.reader.withIds(ids).map(toAgentLog),
    };
  }

  startOfTail(filter: LogFilter, tail: number, end: number): Promise<number> {
    return this.run('startOfTail', this.config.cell, selectionOf(filter), tail, end);
  }

  countPer(spans: Span[]): Promise<number[]> {
    return this.run('countPer', this.config.cell, spans);
  }

  private get run() {
    return this.workers.tasks<typeof Queries>('telemetry/logs/log-queries.js');
  }
}
