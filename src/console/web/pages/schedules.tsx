import type { ComponentChildren } from 'preact';
import { api } from '../api/routes.js';
import { formatDateTime } from '../format.js';
import { useQuery } from '../state/use-query.js';
import { Loaded, Notice } from '../ui/feedback.js';
import { Field, Form } from '../ui/form.js';
import { Card, Page } from '../ui/layout.js';

interface ScheduleFormProps {
  switchLabel: string;
  settings: { enabled: string; interval: string; maxCount: string };
  save: (settings: object) => Promise<unknown>;
  children: ComponentChildren;
}

function LimitField(props: { label: string; name: string; defaultValue: string }) {
  return <Field {...props} type="number" min={0} required hint="0 means no limit." />;
}

function ScheduleForm({ switchLabel, settings, save, children }: ScheduleFormProps) {
  const action = async (values: Record<string, string>) => {
    await save({ ...values, enabled: 'enabled' in values });
    return 'The schedule is saved.';
  };
  return (
    <Form submit={{ children: 'Save' }} action={action}>
      <label class="switch">
        <input
          type="checkbox"
          role="switch"
          name="enabled"
          defaultChecked={settings.enabled.trim().toLowerCase() === 'true'}
        />
        {switchLabel}
      </label>
      <Field
        label="Every"
        name="interval"
        defaultValue={settings.interval}
        required
        hint="Such as 6h, 1d or 0 3 * * * (cron, in the server’s time)."
      />
      <LimitField label="Keep at most" name="maxCount" defaultValue={settings.maxCount} />
      {children}
    </Form>
  );
}

function nextRunText(at: string | null | undefined): string | undefined {
  if (at === undefined) return undefined;
  return at ? `Next run: ${formatDateTime(at)}` : 'Not scheduled';
}

export function SchedulesPage() {
  const status = useQuery(api.status()).data;
  const backups = useQuery(api.snapshots.settings());
  const bundles = useQuery(api.recovery.settings());
  return (
    <Page title="Schedules" note="What runs unattended, and how long its results are kept.">
      <div class="columns">
        <Card title="Backups" note={nextRunText(status?.nextRunAt)}>
          <Loaded query={backups}>
            {(settings) => (
              <ScheduleForm
                switchLabel="Back up automatically"
                settings={settings}
                save={api.snapshots.saveSettings}
              >
                <LimitField
                  label="Keep for (weeks)"
                  name="maxAgeWeeks"
                  defaultValue={settings.maxAgeWeeks}
                />
              </ScheduleForm>
            )}
          </Loaded>
        </Card>
        <Card title="Off-site bundles" note={nextRunText(status?.offsite.nextRunAt)}>
          {status?.offsite.configured === false && (
            <Notice tone="warn">
              <p>
                Bundles fail until you <a href="#/off-site">set up a key and a destination</a>.
              </p>
            </Notice>
          )}
          <Loaded query={bundles}>
            {(settings) => (
              <ScheduleForm
                switchLabel="Make bundles automatically"
                settings={settings}
                save={api.recovery.saveSettings}
              >
                <LimitField
                  label="Keep for (days)"
                  name="maxAgeDays"
                  defaultValue={settings.maxAgeDays}
                />
                <Field
                  label="Drill the newest every"
                  name="drillInterval"
                  defaultValue={settings.drillInterval}
                  required
                  hint="Such as 7d, or off."
                />
              </ScheduleForm>
            )}
          </Loaded>
        </Card>
      </div>
    </Page>
  );
}
