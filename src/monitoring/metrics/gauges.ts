import { Gauge, Registry } from 'prom-client';
import type { VaultView } from '../../engine/offsite/index.js';
import { cellName } from '../../engine/policy/command-text.js';
import { isTroubled, type JobStatus } from '../../engine/policy/jobs.js';
import { VERDICTS } from '../../engine/policy/verdict.js';
import type { Protection, Status } from '../../engine/protection.js';
import type { TimelineStatus } from '../../engine/timeline/index.js';

/** A command has its facts from a server, and so its times as text. */
type Timed<T> = T extends Date ? Date | string : { [K in keyof T]: Timed<T[K]> };

/** A time that never came is 0, so that an alert on its age fires. */
const epochSeconds = (time?: Date | string | null) => new Date(time ?? 0).getTime() / 1000;

export function stateGauges(
  status: Timed<Status>,
  { newest, good, damaged, totalBytes }: Timed<ReturnType<Protection['totals']>>,
  jobs: JobStatus[],
): Registry {
  const registry = new Registry();
  const gauge = (name: string, help: string, labelNames: string[] = []) =>
    new Gauge({ name: `relay_ops_${name}`, help, labelNames, registers: [registry] });

  gauge('cell_info', 'Names the Cell.', ['cell', 'data_dir'])
    .labels(cellName(status), status.dataDir)
    .set(1);

  const verdict = gauge('protection', '1 for the present verdict.', ['verdict']);
  for (const name of VERDICTS) verdict.labels(name).set(Number(name === status.verdict));

  gauge('snapshot_last_success_timestamp_seconds', 'Time of the newest good snapshot.').set(
    epochSeconds(status.lastSuccess?.at),
  );
  gauge('snapshot_last_size_bytes', 'Size of the newest good snapshot.').set(
    newest?.sizeBytes ?? 0,
  );
  gauge('snapshot_last_added_bytes', 'Disk that the newest good snapshot added.').set(
    newest?.addedBytes ?? 0,
  );
  gauge('snapshots_size_bytes', 'Disk that all snapshots use.').set(totalBytes);
  gauge('snapshots_sound', 'Snapshots that can be restored.').set(good);
  gauge('snapshots_damaged', 'Snapshots that are known to be damaged.').set(damaged);
  gauge('bundle_last_success_timestamp_seconds', 'Time of the newest recovery bundle.').set(
    epochSeconds(status.offsite.lastBundleAt),
  );
  gauge('drill_last_success_timestamp_seconds', 'Time of the last passed drill.').set(
    epochSeconds(status.offsite.lastDrillAt),
  );
  gauge('disk_free_bytes', 'Free space on the volume of the snapshots.').set(status.disk.freeBytes);

  const succeeded = gauge(
    'job_last_success_timestamp_seconds',
    'Last success of a scheduled job.',
    ['task'],
  );
  const troubled = gauge('job_troubled', '1 while a scheduled job is failing or overdue.', [
    'task',
  ]);
  for (const job of jobs) {
    succeeded.labels(job.name).set(epochSeconds(job.lastSuccessAt));
    troubled.labels(job.name).set(Number(isTroubled(job)));
  }
  return registry;
}

export function timelineGauges(status: Timed<TimelineStatus>): Registry {
  const registry = new Registry();
  const gauge = (name: string, help: string, value: number) =>
    new Gauge({ name: `relay_ops_timeline_${name}`, help, registers: [registry] }).set(value);

  gauge('enabled', '1 while the timeline is switched on.', Number(status.enabled));
  gauge('following', '1 while a follower is at work.', Number(status.following));
  gauge('lag_seconds', 'Age of the oldest commit that no moment holds.', status.lagSeconds ?? 0);
  gauge('size_bytes', 'Disk that the timeline alone uses.', status.bytes);
  gauge(
    'start_timestamp_seconds',
    'Start of the first range.',
    epochSeconds(status.ranges[0]?.from),
  );
  gauge('end_timestamp_seconds', 'End of the last range.', epochSeconds(status.ranges.at(-1)?.to));
  gauge('damaged_chains', 'Chains that are known to be damaged.', status.damage.length);
  return registry;
}

const VAULT_GAUGES: [name: string, help: string, read: (vault: Timed<VaultView>) => number][] = [
  [
    'last_success_timestamp_seconds',
    'Time of the newest point.',
    (vault) => epochSeconds(vault.newestPoint?.createdAt),
  ],
  [
    'last_check_timestamp_seconds',
    'Time of the last check.',
    (vault) => epochSeconds(vault.lastCheck?.at),
  ],
  [
    'last_uploaded_bytes',
    'What the last push sent.',
    (vault) => vault.lastPush?.uploadedBytes ?? 0,
  ],
  [
    'lag_seconds',
    'How much work the loss of the host would cost at most; +Inf while the vault has nothing.',
    (vault) => vault.lagSeconds ?? Infinity,
  ],
  ['points', 'Points of this Cell.', (vault) => vault.pointCount],
  ['size_bytes', 'Size of all objects.', (vault) => vault.storedBytes ?? 0],
  ['key_proved', '1 once a drill has proved the key.', (vault) => Number(vault.keyProved)],
  [
    'troubled',
    '1 while the vault puts the Cell at risk.',
    (vault) => Number(vault.reasons.length > 0),
  ],
];

export function vaultGauges(vaults: Timed<VaultView>[]): Registry {
  const registry = new Registry();
  for (const [name, help, read] of VAULT_GAUGES) {
    const gauge = new Gauge({
      name: `relay_ops_vault_${name}`,
      help,
      labelNames: ['vault'],
      registers: [registry],
    });
    for (const vault of vaults) gauge.labels(vault.name).set(read(vault));
  }
  return registry;
}
