import { createHash } from 'node:crypto';

/** The same sequence for the same seed. */
export class Random {
  private draws = 0;

  constructor(private readonly seed: string) {}

  bytes(length: number): Buffer {
    return createHash('shake128', { outputLength: length })
      .update(`${this.seed}/${this.draws++}`)
      .digest();
  }

  /** From `min` to `max`, both included. */
  int(min: number, max: number): number {
    return min + (this.bytes(6).readUIntBE(0, 6) % (max - min + 1));
  }

  oneIn(count: number): boolean {
    return this.int(1, count) === 1;
  }

  pick<T>(items: readonly T[]): T {
    if (items.length === 0) throw new Error('There is nothing to pick from.');
    return items[this.int(0, items.length - 1)] as T;
  }

  word(): string {
    return this.bytes(6).toString('hex');
  }

  /** A sequence of its own, for work whose number of draws depends on timing. */
  fork(): Random {
    return new Random(this.word());
  }
}
