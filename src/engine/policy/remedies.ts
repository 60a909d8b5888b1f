// A reason's type allows only these codes, so none lacks a remedy. `npm run docs` puts them in the manual.

type Explanation = readonly [meaning: string, remedy: string];

/** Each of these puts the Cell at risk. */
export const RISKS = {
  NO_SNAPSHOT: ['There is no good snapshot.', 'Run `snapshot create`.'],
  NOT_CHECKED: ['No snapshot has been checked yet.', 'Wait, or run `snapshot verify latest`.'],
  SERVER_STOPPED: [
    'Nothing runs the schedules.',
    'Start the server or `run --follow`, or have a timer start `run`.',
  ],
  SCHEDULE_OFF: ['Scheduled backups are off.', 'Run `setup`.'],
  BACKUP_FAILED: ['The last snapshot failed.', 'Fix the named cause, and run `snapshot create`.'],
  BACKUP_STALE: ['The recent snapshots are gone or damaged.', 'Run `snapshot create`.'],
  OVERDUE: [
    'A job is late by half its interval: at least a minute, at most six hours.',
    'Look for stuck work in the console, or lengthen the interval.',
  ],
  JOB_FAILED: ['Other scheduled work fails.', 'Fix the named cause. The job retries by itself.'],
  SNAPSHOT_DAMAGED: [
    'A snapshot is damaged, or was taken of a corrupt database.',
    'Take a new one. If it passes, delete the damaged ones; if not, restore a good one.',
  ],
  FILES_UNSAVED: [
    'The newest snapshot lacks files, which its warnings name.',
    'Make them readable, or exclude them.',
  ],
  SUDDEN_LOSS: [
    'Much has gone at once.',
    'Get it back as the message says, or run `acknowledge-loss`.',
  ],
  DATABASE_CORRUPT: [
    '`relay.db` is damaged.',
    'Stop the server, and run `snapshot restore latest`.',
  ],
  DATABASE_REPLACED: ['Another program replaced `relay.db` or its log.', 'Restart the server.'],
  CATALOGUE_DAMAGED: [
    '`relay-ops.db` is damaged. The next start rebuilds it.',
    'Restart, check the schedules, make the tokens again, and remove the named file.',
  ],
  ALERT_NOT_DELIVERED: ['An alert did not arrive.', 'Check the address, and run `alert test`.'],
  LOW_DISK: ['Less is free than 100 MiB plus three times the database.', 'Free some space.'],
  NOT_THE_WRITER: [
    'This directory is a copy, so it stores nothing off-site.',
    'Run `take-over` if it replaces the original. Otherwise remove its vaults.',
  ],
  TAKEN_OVER: [
    'Another directory has taken over the off-site copies.',
    'Retire this one, or stop the other and run `take-over` here.',
  ],

  TIMELINE_FAILING: ['The timeline records nothing.', 'Fix the named cause. It resumes by itself.'],
  TIMELINE_LAGGING: [
    'A commit has gone unrecorded for 10 seconds.',
    'Exclude large files that change all the time.',
  ],
  TIMELINE_DAMAGED: [
    'A stretch cannot be restored. After an hour this is advice.',
    'Check the disk. Later moments are whole.',
  ],
  TIMELINE_FILES_UNSAVED: [
    'The timeline cannot read some files.',
    'Take a snapshot, whose warnings name them, and make them readable.',
  ],

  VAULT_MISCONFIGURED: ['A vault’s definition is incomplete.', 'Correct what the message names.'],
  VAULT_UNREACHABLE: [
    'The vault cannot be listed, or is empty.',
    'Mount the disk, or check the store. If you emptied it, run `vault push NAME --allow-empty-destination`.',
  ],
  VAULT_NO_COPY: ['The first copy has not arrived yet.', 'Wait, or run `vault push`.'],
  VAULT_PUSH_FAILED: ['The last push failed.', 'Fix the named cause, and run `vault push`.'],
  VAULT_PRUNE_FAILED: ['The last prune failed.', 'Fix the named cause, and run `vault prune`.'],
  VAULT_CHECK_FAILED: ['The last check could not run.', 'Fix the cause, and run `vault check`.'],
  VAULT_TIMELINE_FAILED: ['Moments do not reach the vault.', 'Fix the cause. They follow then.'],
  VAULT_AWAY: [
    'A removable vault is not plugged in. Until its `maxAway` has passed this is advice.',
    'Plug it in.',
  ],
  VAULT_LAGGING: [
    'The vault is over a minute behind the timeline, and over twice its `timelineInterval`.',
    'Raise the upload limit, or exclude what changes most.',
  ],
  VAULT_DAMAGED: ['An object is missing or damaged.', 'Run `vault push`, which repairs it.'],
  VAULT_POINT_MISSING: ['The newest point is gone.', 'Run `vault push`.'],
  VAULT_SECOND_SERVER: [
    'A clone of this disk made the newest point.',
    'Stop its server, and run `vault push` here.',
  ],
  VAULT_RESTORE_WANTED: [
    'This Cell is empty, and the vault holds another that is not.',
    'Restore that Cell, or give this one its own vault.',
  ],
  VAULT_NOT_RESTORABLE: [
    'Every recipient is a hardware key, which relay-ops cannot use.',
    'Add the vault again, with an age key as well.',
  ],
  VAULT_NOT_APPEND_ONLY: [
    'This host can destroy an append-only vault.',
    'Correct the store’s policy, and run `vault check`.',
  ],

  OFFSITE_FAILED: ['A bundle or its check failed.', 'Fix the named cause, and repeat what failed.'],
  OFFSITE_UNREACHABLE: [
    'The bundles cannot be listed, or are all gone.',
    'Mount the disk, or check the store. If you emptied it, run `recovery create --allow-empty-destination`.',
  ],
  OFFSITE_PRUNE_FAILED: ['Old bundles cannot be removed.', 'Allow deletions, or keep all bundles.'],
  OFFSITE_BUNDLE_MISSING: ['The newest bundle is gone.', 'Run `recovery create`.'],
  OFFSITE_BUNDLE_DAMAGED: ['The newest bundle is damaged.', 'Run `recovery create`.'],
  OFFSITE_KEY_UNUSABLE: ['The bundles’ key file is gone or refused.', 'Put it back.'],
  OFFSITE_KEY_CHANGED: [
    'The bundles were made with another key.',
    'Put that key back, or run `recovery key acknowledge`.',
  ],
  OFFSITE_OTHER_LINEAGE: [
    'This Cell does not descend from the stored bundles.',
    'Restore one, or run `recovery lineage acknowledge`.',
  ],
  OFFSITE_SECOND_SERVER: [
    'A clone of this disk made the newest bundle.',
    'Stop its server, and run `recovery create` here.',
  ],
} as const satisfies Record<string, Explanation>;

/** These leave the verdict as it is. */
export const ADVICE = {
  NO_OFFSITE_COPY: ['No recent copy would outlast this disk.', 'Add a vault elsewhere.'],
  UNCOVERED: ['A link to an outside folder is not saved.', 'Add it to `include` or `exclude`.'],
  NOT_COMPARED: ['The newest backup awaits its check for a sudden loss.', 'Wait.'],
  SNAPSHOT_WARNINGS: ['The newest snapshot has warnings.', 'Read them in the console.'],
  SNAPSHOT_POSTDATED: ['Snapshots are dated in the future.', 'Check the clock.'],
  TIMELINE_STARTING: ['The timeline records nothing yet.', 'Wait a minute.'],
  TIMELINE_NOT_RECORDED: ['`run` keeps the Cell, and records no timeline.', 'Use `run --follow`.'],
  TIMELINE_UNWATCHED: ['The system has no watch left.', 'Raise `fs.inotify.max_user_watches`.'],
  TIMELINE_CAP_TOO_SMALL: ['The cap has shortened the timeline.', 'Raise its `--max-bytes`.'],
  VAULT_UNSCHEDULED: ['The vault has no schedule.', 'Run `schedule vault --enabled true`.'],
  VAULT_KEY_UNPROVED: ['No drill has tried your key.', 'Run `vault check --identity FILE`.'],
  VAULT_TIMELINE_OFF: ['The vault expects moments, and none are recorded.', 'Run `timeline on`.'],
  VAULT_RECIPIENTS_MIXED: [
    'A hardware or post-quantum recipient stands beside another kind.',
    'Keep an age identity. Against a quantum computer, use post-quantum keys alone.',
  ],
  VAULT_POINTS_LOST: ['Older points are beyond repair.', 'Drop them with `vault prune --remove`.'],
  VAULT_OTHER_LINEAGE: ['The vault has another Cell’s points.', 'Restore one if it is yours.'],
  VAULT_VERSIONED: ['The bucket keeps what is pruned.', 'Have a lifecycle rule expire it.'],
  OFFSITE_UNSCHEDULED: ['Bundles have no schedule.', 'Run `schedule bundle --enabled true`.'],
  OFFSITE_OLD_BUNDLE_DAMAGED: ['An older bundle is damaged.', 'Check the disk, and delete it.'],
  OFFSITE_POSTDATED: ['Bundles are dated in the future.', 'Check the clock.'],
  OFFSITE_VERSIONED: ['The bucket keeps deleted bundles.', 'Have a lifecycle rule expire them.'],
} as const satisfies Record<string, Explanation>;

export type ReasonCode = keyof typeof RISKS | keyof typeof ADVICE;
