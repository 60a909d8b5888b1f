import type { CalendarRule } from './calendar.js';
import {
  BYTES,
  DURATION,
  DURATION_OR_OFF,
  INTERVAL,
  INTERVAL_OR_OFF,
  LIMIT,
  type Setting,
  SHORT_DURATION,
  SWITCH,
  type Values,
} from './setting-types.js';

// Every setting that users change, by group. The routes' fields and the commands' flags are made from these.

const toggle = (key: string, description: string): Setting<boolean> => ({
  key,
  type: SWITCH,
  fallback: false,
  description,
  example: true,
});

function limit(
  key: string,
  fallback: number,
  description: string,
  example = fallback,
): Setting<number> {
  return { key, type: LIMIT, fallback, description: `${description} 0 turns this off.`, example };
}

function interval(
  key: string,
  fallback: string,
  description: string,
  type = INTERVAL,
): Setting<string> {
  return { key, type, fallback, description: `${description}: ${type.rule}.` };
}

function calendar(prefix: string): Record<CalendarRule, Setting<number>> {
  const keep = (rule: CalendarRule, periods: string, example: number) =>
    limit(
      `${prefix}.${rule}`,
      0,
      `Also keeps the newest copy of each of this many ${periods} that have one.`,
      example,
    );
  return {
    keepHourly: keep('keepHourly', 'hours', 24),
    keepDaily: keep('keepDaily', 'days', 7),
    keepWeekly: keep('keepWeekly', 'weeks', 4),
    keepMonthly: keep('keepMonthly', 'months', 12),
    keepYearly: keep('keepYearly', 'years', 3),
  };
}

/** These have the keys that they have in Relay, from where they are taken over once. */
export const BACKUP_SETTINGS = {
  enabled: toggle('snapshot.autoBackup.enabled', 'Whether snapshots are taken on a schedule.'),
  interval: { ...interval('snapshot.autoBackup.interval', '1d', 'How often'), example: '6h' },
  maxCount: limit('snapshot.retention.maxCount', 10, 'How many automatic snapshots are kept.'),
  maxAgeWeeks: limit(
    'snapshot.retention.maxAgeWeeks',
    4,
    'For how many weeks an automatic snapshot is kept.',
  ),
  ...calendar('snapshot.retention'),
};
export type BackupSettings = Values<typeof BACKUP_SETTINGS>;

export const TIMELINE_SETTINGS = {
  enabled: toggle('timeline.enabled', 'Whether the database and the files are followed.'),
  window: interval('timeline.window', '48h', 'How far back it reaches', DURATION),
  maxBytes: {
    ...limit('timeline.maxBytes', 10 * 1024 ** 3, 'The most disk that it may take.'),
    type: BYTES,
  },
};
export type TimelineSettings = Values<typeof TIMELINE_SETTINGS>;

export function settingsOf(vault: string) {
  const prefix = `vault.${vault}`;
  return {
    enabled: toggle(
      `${prefix}.enabled`,
      'Whether the vault is pushed to, pruned and checked on a schedule.',
    ),
    interval: interval(`${prefix}.interval`, '1d', 'How often a point is pushed'),
    checkInterval: interval(
      `${prefix}.checkInterval`,
      '1d',
      'How often the vault is checked, and a share of it read',
      INTERVAL_OR_OFF,
    ),
    readInterval: interval(
      `${prefix}.readInterval`,
      '45d',
      'In what time the checks download and hash all of the vault once',
      DURATION_OR_OFF,
    ),
    timeline: toggle(`${prefix}.timeline`, 'Whether the vault gets the timeline’s moments.'),
    timelineInterval: interval(
      `${prefix}.timelineInterval`,
      '4s',
      'How often new moments are sent, in one request',
      SHORT_DURATION,
    ),
    removable: toggle(
      `${prefix}.removable`,
      'Whether its folder may be absent. It is pushed to when it appears.',
    ),
    maxAway: interval(
      `${prefix}.maxAway`,
      '7d',
      'How long a removable vault may be away before the Cell is at risk',
      DURATION,
    ),
    maxCount: limit(`${prefix}.maxCount`, 30, 'How many points are kept.'),
    maxAgeDays: limit(`${prefix}.maxAgeDays`, 0, 'For how many days a point is kept.', 90),
    ...calendar(prefix),
  };
}
/** The fields of any vault, for whatever needs no key. */
export const VAULT_SETTINGS = settingsOf('');
export type VaultSettings = Values<typeof VAULT_SETTINGS>;

/** The retention of bundles. */
export const RETENTION_SETTINGS = {
  maxCount: limit('recovery.maxCount', 7, 'How many bundles are kept.'),
  maxAgeDays: limit('recovery.maxAgeDays', 0, 'For how many days a bundle is kept.', 30),
  ...calendar('recovery'),
};
export type RetentionSettings = Values<typeof RETENTION_SETTINGS>;

export const RECOVERY_SETTINGS = {
  enabled: toggle(
    'recovery.enabled',
    'Whether bundles are made, pruned and drilled on a schedule.',
  ),
  interval: interval('recovery.interval', '1d', 'How often a bundle is made'),
  drillInterval: interval(
    'recovery.drillInterval',
    '7d',
    'How often the newest bundle is drilled',
    INTERVAL_OR_OFF,
  ),
  ...RETENTION_SETTINGS,
};
export type RecoverySettings = Values<typeof RECOVERY_SETTINGS>;

export const LOG_SETTINGS = {
  maxAgeDays: limit(
    'logs.maxAgeDays',
    0,
    'Log rows that are older than so many days are deleted.',
    90,
  ),
};

/** `relay-ops schedule` knows the groups by these names. */
export const SCHEDULES = {
  backup: BACKUP_SETTINGS,
  timeline: TIMELINE_SETTINGS,
  vault: VAULT_SETTINGS,
  bundle: RECOVERY_SETTINGS,
  log: LOG_SETTINGS,
};
