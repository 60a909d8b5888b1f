import type { z } from 'zod';
import { parseJson } from '../base/io/json-file.js';
import { type OpsDatabase, TextTable } from './ops-database.js';

/** What this host remembers of its own work. Unlike the settings, it does not travel. */
export class StateStore {
  /** The last value could not be stored, so this process may know what the next one will not. */
  hasUnsaved = false;
  private readonly table: TextTable;

  constructor(private readonly store: OpsDatabase) {
    this.table = new TextTable(store, 'state');
  }

  /** Gives undefined if the value is absent or does not fit `schema`. */
  get<T>(key: string, schema: z.ZodType<T>): T | undefined {
    const text = this.table.get(key);
    return text === undefined ? undefined : schema.safeParse(parseJson(text)).data;
  }

  keys(prefix: string): string[] {
    return Object.keys(this.table.withPrefix(prefix));
  }

  /** It changes with any row of `relay-ops.db`, whichever process writes it. */
  revision(): string {
    return this.store.revision();
  }

  async set(key: string, value: unknown): Promise<void> {
    this.hasUnsaved = true;
    await this.table.set({ [key]: JSON.stringify(value) });
    this.hasUnsaved = false;
  }

  remove(key: string): Promise<void> {
    return this.table.set({ [key]: undefined });
  }
}
