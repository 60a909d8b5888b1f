import { createHash } from 'node:crypto';
import { Inject, Injectable, type OnModuleInit } from '@nestjs/common';
import { DataSource } from 'typeorm';
import { z } from 'zod';
import type { Engine } from '../../engine/engine.js';
import { every, notAtOnce } from '../../engine/policy/interval.js';
import { HOUSEKEEPING } from '../../engine/policy/jobs.js';
import { rawConnection } from '../database/migrate.js';
import { WriteGate } from '../database/write-gate.js';
import type { Pipeline } from '../database/writer.js';
import { ENGINE } from '../engine.module.js';
import { type Answer, answerSchema } from './interrupted.js';
import { KEPT_MS, RequestedOperations } from './requested-operations.js';

const TABLE = 'relay_ops_idempotency_keys';
const PREFIX = 'idempotency.';
const HOURLY = notAtOnce(every(3600_000));
/** Expired rows go in steps, so that other writes get their turn in between. */
const ROWS_PER_STEP = 500;

const useSchema = z.object({
  fingerprint: z.string(),
  expiresAt: z.number(),
  answer: answerSchema.optional(),
  operationId: z.string().optional(),
});

/** A key that was used has either its request's answer, or the operation that gives it. */
export type KeyUse = z.infer<typeof useSchema>;

/** A key belongs to its owner, so two tokens may choose the same one. */
export const keyIdOf = (owner: string, key: string): string =>
  createHash('sha256').update(`${owner}\n${key}`).digest('hex');

/**
 * The key of new rows is committed with them in `relay.db`, so a restore takes back both or neither.
 * Any other key lies in `relay-ops.db`, where the restore that it started cannot roll it back.
 */
@Injectable()
export class IdempotencyKeys implements OnModuleInit {
  constructor(
    @Inject(ENGINE) private readonly engine: Pick<Engine, 'state' | 'clock' | 'scheduler'>,
    private readonly database: DataSource,
    private readonly gate: WriteGate,
    private readonly operations: RequestedOperations,
  ) {}

  onModuleInit(): void {
    this.engine.scheduler.add({
      ...HOUSEKEEPING,
      name: 'request-expiry',
      interval: () => HOURLY,
      run: () => this.expire().then(() => this.operations.expire()),
    });
  }

  /** This is synchronous, so that no other request can come between it and the claim of the key. */
  find(id: string): KeyUse | undefined {
    const uses = [this.engine.state.get(PREFIX + id, useSchema), this.findRow(id)];
    return uses.find((use) => use && use.expiresAt > this.engine.clock.now());
  }

  save(id: string, use: Omit<KeyUse, 'expiresAt'>): Promise<void> {
    return this.engine.state.set(PREFIX + id, { ...use, expiresAt: this.expiry() });
  }

  saveWithin(pipeline: Pipeline, id: string, fingerprint: string, answer: Answer): void {
    pipeline.runForEach(
      `REPLACE INTO ${TABLE} (id, expires_at, fingerprint, answer) VALUES (?, ?, ?, ?)`,
      [[id, this.expiry(), fingerprint, JSON.stringify(answer)]],
    );
  }

  private expiry(): number {
    return this.engine.clock.now() + KEPT_MS;
  }

  private findRow(id: string): KeyUse | undefined {
    // A snapshot whose migration fails is restored without the table, and must still be undone.
    if (!this.hasTable()) return undefined;
    const row = rawConnection(this.database)
      .prepare<[string], { fingerprint: string; expiresAt: number; answer: string }>(
        `SELECT fingerprint, expires_at AS expiresAt, answer FROM ${TABLE} WHERE id = ?`,
      )
      .get(id);
    return row && { ...row, answer: JSON.parse(row.answer) as Answer };
  }

  private hasTable(): boolean {
    const query = 'SELECT 1 FROM sqlite_schema WHERE name = ?';
    return rawConnection(this.database).prepare(query).get(TABLE) !== undefined;
  }

  private async expire(): Promise<void> {
    const { state, clock } = this.engine;
    for (const key of state.keys(PREFIX)) {
      if ((state.get(key, useSchema)?.expiresAt ?? 0) <= clock.now()) await state.remove(key);
    }
    const expiredBy = clock.now();
    const expired = `SELECT rowid FROM ${TABLE} WHERE expires_at <= ? LIMIT ${ROWS_PER_STEP}`;
    while (rawConnection(this.database).prepare(expired).get(expiredBy)) {
      await this.gate.transaction((manager) =>
        manager.query(`DELETE FROM ${TABLE} WHERE rowid IN (${expired})`, [expiredBy]),
      );
    }
  }
}
