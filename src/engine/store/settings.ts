import { randomBytes } from 'node:crypto';
import { z } from 'zod';
import { CodedError } from '../base/errors.js';
import { parseJson } from '../base/io/json-file.js';
import {
  type Changes,
  parseSetting,
  type Setting,
  type SettingsGroup,
  storedValue,
  type Texts,
  type Values,
} from '../policy/setting-types.js';
import { OpsDatabase, TextTable } from './ops-database.js';

export const LINEAGE_KEY = 'cell.lineage';
export const WRITER_SETTINGS = { writer: { key: 'cell.writer', fallback: '' } };

/** It is part of a claim's name, which has room for 16 digits. */
export const newWriterId = () => randomBytes(8).toString('hex');

/**
 * Gives the settings for a new Cell a writer's record that names no directory. So the Cell is a
 * copy even where it fills the emptied directory of the original.
 */
export function settingsOfCopy(settings: Record<string, string>): Record<string, string> {
  const { key } = WRITER_SETTINGS.writer;
  const kept = z
    .object({ number: z.int(), branch: z.unknown().optional() })
    .safeParse(parseJson(settings[key] ?? '')).data;
  return { ...settings, [key]: JSON.stringify({ number: 0, ...kept, id: newWriterId() }) };
}

/** The fields of `input` that `group` has, as typed values. It throws for each that breaks its rule. */
export function parseSettings<Group extends SettingsGroup>(
  group: Group,
  input: object,
): Changes<Group> {
  const problems: string[] = [];
  const changes = mapGroup(group, ({ type }, field) => {
    const given = (input as Record<string, unknown>)[field];
    if (given === undefined || !type) return given;
    const value = parseSetting(type, given);
    if (value === undefined) problems.push(`${field} must be ${type.rule}`);
    return value;
  });
  if (problems.length > 0)
    throw new CodedError('invalid', 'VALIDATION_FAILED', problems.join('; '));
  return Object.fromEntries(
    Object.entries(changes).filter(([, value]) => value !== undefined),
  ) as Changes<Group>;
}

/** How the Cell protects itself. All of it travels in every snapshot. */
export class Settings {
  private readonly table: TextTable;

  constructor(store: OpsDatabase) {
    this.table = new TextTable(store, 'settings');
  }

  /** @param changes Are laid over the stored values, to try them out. */
  read<Group extends SettingsGroup>(
    group: Group,
    changes: Changes<NoInfer<Group>> = {},
  ): Values<Group> {
    return mapGroup(
      group,
      (setting, field) => changes[field] ?? storedValue(setting, this.table.get(setting.key)),
    );
  }

  /** As they are stored, for the routes that answer strings. */
  readTexts<Group extends SettingsGroup>(group: Group): Texts<Group> {
    return mapGroup(group, ({ key, fallback }) => this.table.get(key) ?? String(fallback));
  }

  /** Stores the given fields, all or none. */
  async write<Group extends SettingsGroup>(
    group: Group,
    changes: Changes<NoInfer<Group>>,
  ): Promise<void> {
    const valid: Partial<Record<string, unknown>> = parseSettings(group, changes);
    const given = Object.entries(group).filter(([field]) => field in valid);
    await this.table.set(
      Object.fromEntries(given.map(([field, { key }]) => [key, String(valid[field])])),
    );
  }

  /** Stores those of `values` whose field has never been given one. */
  writeUnset<Group extends SettingsGroup>(
    group: Group,
    values: Changes<NoInfer<Group>>,
  ): Promise<void> {
    return this.write(
      group,
      mapGroup(group, ({ key }, field) =>
        this.table.get(key) === undefined ? values[field] : undefined,
      ),
    );
  }

  remove(keys: string[]): Promise<void> {
    return this.table.set(Object.fromEntries(keys.map((key) => [key, undefined])));
  }

  /** By their whole keys. */
  withPrefix(prefix: string): Record<string, string> {
    return this.table.withPrefix(prefix);
  }

  all(): Record<string, string> {
    return this.withPrefix('');
  }

  /** It is the same for a Cell and for all that were recovered from it. */
  lineage(): string {
    return this.table.get(LINEAGE_KEY) ?? '';
  }
}

function mapGroup<Group extends SettingsGroup, T>(
  group: Group,
  value: (setting: Setting, field: string) => T,
) {
  return Object.fromEntries(
    Object.entries(group).map(([field, setting]) => [field, value(setting, field)]),
  ) as Record<keyof Group, T>;
}
