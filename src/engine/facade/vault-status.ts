import { isOn } from '../catalogue/settings-groups.js';
import { addressText } from '../offsite/destinations/address.js';
import { settingsOf } from '../offsite/vault/registry.js';
import { assessVaults, type VaultSituation } from '../policy/vault-verdict.js';
import type { Reason } from '../policy/reasons.js';
import { readTimelineSettings } from '../timeline/timeline-settings.js';
import type { VaultHandle } from './vault-handle.js';

export interface VaultView {
  name: string;
  /** Null, like `keyFingerprint`, if the vault is not set up rightly. */
  destination: string | null;
  /** Of the recipients. They are never shown, since whoever knows them can forge a point. */
  keyFingerprint: string | null;
  keyProved: boolean;
  appendOnly: boolean;
  enabled: boolean;
  pointCount: number;
  newestPoint: { id: string; createdAt: Date } | null;
  storedBytes: number | null;
  versioned: boolean | null;
  lastPush: { at: Date; uploadedBytes: number } | null;
  lastCheck: { at: Date; ok: boolean } | null;
  reasons: Reason[];
  advice: Reason[];
}

/** From the record alone, so it never waits for the destination. */
export function situationOf({ core, vault, record, isKeyProved }: VaultHandle): VaultSituation {
  const damage = record.get('damage');
  const { enabled, timeline } = core.settings.read(settingsOf(vault.name));
  return {
    ...record.get('seen'),
    name: vault.name,
    unreachable: record.get('reachFailure')?.message,
    pushFailure: record.get('pushFailure')?.message,
    checkFailure: record.get('checkFailure')?.message,
    pruneFailure: record.get('pruneFailure')?.message,
    damage: record.freshlyDamaged.length > 0 ? damage?.message : undefined,
    isNewestMissing: record.isNewestMissing,
    isOvertaken: record.isOvertaken,
    lostPointCount: damage?.lost.length,
    isScheduled: isOn(enabled),
    timelineFailure: isOn(timeline) ? record.get('timelineFailure')?.message : undefined,
    lacksTimeline: isOn(timeline) && !readTimelineSettings(core.settings).enabled,
    isKeyProved,
    keepsVersions: record.get('storage')?.keepsVersions,
  };
}

export function viewOf(situation: VaultSituation, handle?: VaultHandle): VaultView {
  const { reasons, advice } = assessVaults([situation]);
  const { vault, record } = handle ?? {};
  const [newest, pushed, checked] = [
    record?.get('seen')?.newest,
    record?.get('pushed'),
    record?.get('checked'),
  ];
  return {
    name: situation.name,
    destination: vault ? addressText(vault.address) : null,
    keyFingerprint: vault?.key.fingerprint ?? null,
    keyProved: situation.isKeyProved ?? false,
    appendOnly: vault?.appendOnly ?? false,
    enabled: situation.isScheduled ?? false,
    pointCount: situation.pointCount ?? 0,
    newestPoint: newest ? { id: newest.id, createdAt: new Date(newest.createdAt) } : null,
    storedBytes: record?.get('storage')?.sizeBytes ?? null,
    versioned: situation.keepsVersions ?? null,
    lastPush: pushed ? { at: new Date(pushed.at), uploadedBytes: pushed.uploadedBytes } : null,
    lastCheck: checked ? { at: new Date(checked.at), ok: checked.ok } : null,
    reasons,
    advice,
  };
}
