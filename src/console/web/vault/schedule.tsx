import { mapRead } from '../api/client.js';
import { type Vault, vaultsApi } from '../api/vaults.js';
import { formatExactTime } from '../format.js';
import { IntervalSetting, SwitchSetting, TextSetting } from '../settings/fields.js';
import type { Copies } from '../settings/retention-plan.js';
import { ScheduleForm } from '../settings/schedule-form.js';
import { Warnings } from '../ui/feedback.js';
import { Card } from '../ui/layout.js';

const pointsOf = (name: string): Copies => ({
  noun: 'point',
  plan: (rules) => vaultsApi.retention(name, rules),
  prune: async () => (await vaultsApi.prune(name)).remove.length,
  names: mapRead(
    vaultsApi.points(name),
    ({ points }) => new Map(points.map(({ id, createdAt }) => [id, formatExactTime(createdAt)])),
  ),
});

export function VaultSchedule({ name, appendOnly, reasons }: Vault) {
  return (
    <Card
      title={`Vault ${name}`}
      note={appendOnly && 'Append-only: this host removes nothing from it.'}
    >
      <Warnings items={reasons.map(({ message }) => message)} />
      <ScheduleForm
        switchLabel="Push automatically"
        route={vaultsApi.settings(name)}
        copies={appendOnly ? undefined : pointsOf(name)}
      >
        {(draft) => (
          <>
            <IntervalSetting draft={draft} name="checkInterval" label="Check every" mayBeOff />
            <TextSetting
              draft={draft}
              name="readInterval"
              label="Read all of it once in"
              hint="Such as 45d, or off. The checks download the vault’s size in this time."
            />
            <SwitchSetting draft={draft} name="timeline" label="Also send the timeline" />
            <TextSetting
              draft={draft}
              name="timelineInterval"
              label="Send new moments every"
              hint="From 1s to 1h. Each sending is one request."
            />
          </>
        )}
      </ScheduleForm>
    </Card>
  );
}
