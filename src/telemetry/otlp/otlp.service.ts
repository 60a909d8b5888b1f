import { Injectable } from '@nestjs/common';
import type { EntityManager } from 'typeorm';
import { CodedError } from '../../engine/base/errors.js';
import { AgentLog } from '../../platform/database/entities/agent-log.entity.js';
import { UsageEntry } from '../../platform/database/entities/usage-entry.entity.js';
import { WriteGate } from '../../platform/database/write-gate.js';
import { LogsService } from '../logs/logs.service.js';
import { insertRows } from '../rows.js';
import { TelemetryWorkers } from '../telemetry-workers.js';
import type { Encoding } from './messages.js';
import type * as ToRows from './to-rows.js';
import { reconcileTraces } from './trace-tree.js';

export interface ExportRequest {
  body: Uint8Array;
  encoding: Encoding;
}

/** A sender must not retry such a request. Without `rejected`, the message is a warning. */
export interface PartialSuccess {
  rejected: number;
  errorMessage: string;
}

/** Past this, senders are told to retry, since their queues can wait and this memory cannot. */
const MAX_BYTES_AT_ONCE = 48 * 1024 * 1024;

async function unknownTasks(manager: EntityManager, logs: AgentLog[]): Promise<Set<string | null>> {
  const ids = [...new Set(logs.flatMap(({ taskId }) => taskId ?? []))];
  if (ids.length === 0) return new Set();
  const found = await manager.query<{ key: number }[]>(
    'SELECT key FROM json_each(?) given WHERE NOT EXISTS (SELECT 1 FROM tasks WHERE id = given.value)',
    [JSON.stringify(ids)],
  );
  return new Set(found.flatMap(({ key }) => ids[key] ?? []));
}

@Injectable()
export class OtlpService {
  private bytesAtOnce = 0;

  constructor(
    private readonly gate: WriteGate,
    private readonly workers: TelemetryWorkers,
    private readonly logs: LogsService,
  ) {}

  /** Stores all that the request holds in one commit, and says what it rejected or changed. */
  async receive(
    convert: 'logRows' | 'spanRows',
    { body, encoding }: ExportRequest,
  ): Promise<PartialSuccess | undefined> {
    if (this.bytesAtOnce + body.length > MAX_BYTES_AT_ONCE) {
      throw new CodedError(
        'unavailable',
        'OVERLOADED',
        'Earlier requests are still being stored.',
        {
          isTransient: true,
        },
      );
    }
    this.bytesAtOnce += body.length;
    try {
      const run = this.workers.tasks<typeof ToRows>('telemetry/otlp/to-rows.js');
      const rows = await run(convert, body, encoding);
      const notes = [...rows.notes];
      const [unknown] = await this.store(rows);
      if (unknown) notes.push(`Task not found: ${unknown}. Its records were stored without it.`);
      const { rejected } = rows;
      return notes.length > 0 ? { rejected, errorMessage: notes.join(' ') } : undefined;
    } finally {
      this.bytesAtOnce -= body.length;
    }
  }

  /** Returns the ids that name no task. Their rows are kept, since no exporter could send them again. */
  private async store({ logs, usage, traceIds }: ToRows.Rows): Promise<Set<string | null>> {
    const unknown = await this.gate.transaction(async (manager, pipeline) => {
      const ids = await unknownTasks(manager, logs);
      const untied = <Row extends { taskId: string | null }>(row: Row): Row =>
        ids.has(row.taskId) ? { ...row, taskId: null } : row;
      this.logs.insert(manager, pipeline, logs.map(untied));
      insertRows(manager, pipeline, UsageEntry, usage.map(untied));
      reconcileTraces(pipeline, [...traceIds]);
      return ids;
    });
    this.logs.announceRows();
    return unknown;
  }
}
