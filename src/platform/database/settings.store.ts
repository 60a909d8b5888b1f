import { Injectable } from '@nestjs/common';
import { InjectRepository } from '@nestjs/typeorm';
import { In, Repository } from 'typeorm';
import type { SettingsGroup } from '../../engine/catalogue/settings-groups.js';
import { Setting } from './entities/setting.entity.js';
import { WriteGate } from './write-gate.js';

export type { SettingsGroup };

@Injectable()
export class SettingsStore {
  constructor(
    @InjectRepository(Setting) private readonly settings: Repository<Setting>,
    private readonly gate: WriteGate,
  ) {}

  /** The stored values of those `keys` that have one. */
  async values(keys: string[]): Promise<Map<string, string>> {
    const rows = await this.settings.findBy({ key: In(keys) });
    return new Map(rows.map(({ key, value }) => [key, value]));
  }

  async read<Field extends string>(group: SettingsGroup<Field>): Promise<Record<Field, string>> {
    const fields = Object.keys(group) as Field[];
    const stored = await this.values(fields.map((field) => group[field].key));
    return Object.fromEntries(
      fields.map((field) => [field, stored.get(group[field].key) ?? group[field].fallback]),
    ) as Record<Field, string>;
  }

  /** Stores the given fields, all or none. */
  async write<Field extends string>(
    group: SettingsGroup<Field>,
    changes: Partial<Record<Field, string>>,
  ): Promise<void> {
    const rows = (Object.keys(group) as Field[]).flatMap((field) => {
      const value = changes[field];
      return value === undefined ? [] : [{ key: group[field].key, value, updatedAt: new Date() }];
    });
    if (rows.length > 0) {
      await this.gate.transaction((manager) => manager.upsert(Setting, rows, ['key']));
    }
  }
}
