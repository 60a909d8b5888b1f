import { setImmediate as nextTurn } from 'node:timers/promises';
import type { PipeTransform, Type } from '@nestjs/common';
import { CodedError } from '../../engine/errors.js';
import { DtoValidationPipe, ValidationFailure } from '../../platform/http/validation.js';

export const MAX_BATCH_ROWS = 1000;
/** Validation is slow enough that a whole batch at once would hold up other requests. */
const ROWS_PER_TURN = 100;

export interface Batch<Row> {
  rows: Row[];
  /** Whether the body was one row rather than an array. The answer takes the same form. */
  single: boolean;
}

export function inFormOf<Stored>({ single }: Batch<unknown>, stored: Stored[]): Stored | Stored[] {
  return single ? (stored[0] as Stored) : stored;
}

function invalidRow(row: number, problem: string, field?: string): CodedError {
  return new CodedError('invalid', 'VALIDATION_FAILED', `Row ${row}: ${problem}`, {
    fields: { row, field },
  });
}

/** Validates a body of one row or an array of rows, and names the first row that is wrong. */
export class BatchPipe<Row> implements PipeTransform<unknown, Promise<Batch<Row>>> {
  private readonly validation = new DtoValidationPipe();

  /** @param jsonField takes any JSON value, which is stored as its text. */
  constructor(
    private readonly dto: Type<Row>,
    private readonly jsonField: keyof Row & string,
  ) {}

  async transform(body: unknown): Promise<Batch<Row>> {
    const given: unknown[] = Array.isArray(body) ? body : [body];
    if (given.length > MAX_BATCH_ROWS) {
      throw new ValidationFailure({}, [
        `A batch holds at most ${MAX_BATCH_ROWS} rows, and this one has ${given.length}`,
      ]);
    }
    const rows: Row[] = [];
    for (const [index, row] of given.entries()) {
      rows.push(await this.validate(row, index));
      if (rows.length % ROWS_PER_TURN === 0) await nextTurn();
    }
    return { rows, single: !Array.isArray(body) };
  }

  private async validate(row: unknown, index: number): Promise<Row> {
    if (typeof row !== 'object' || row === null || Array.isArray(row)) {
      throw invalidRow(index, 'must be a JSON object');
    }
    try {
      const metadata = { type: 'body', metatype: this.dto } as const;
      return (await this.validation.transform(this.withJsonAsText(row), metadata)) as Row;
    } catch (error) {
      if (!(error instanceof ValidationFailure)) throw error;
      throw invalidRow(index, error.message, Object.keys(error.fieldErrors)[0]);
    }
  }

  /** Before validation, which strips keys such as `constructor` from nested objects. */
  private withJsonAsText(row: object): object {
    const value = (row as Record<string, unknown>)[this.jsonField] ?? null;
    const text = value === null || typeof value === 'string' ? value : JSON.stringify(value);
    return { ...row, [this.jsonField]: text };
  }
}
