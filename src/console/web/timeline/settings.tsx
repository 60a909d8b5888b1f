import { useMemo } from 'preact/hooks';
import { parseDuration } from '../../../engine/policy/duration.js';
import { timelineApi, type TimelineSettings } from '../api/timeline.js';
import { SwitchSetting, TextSetting } from '../settings/fields.js';
import { useDraft } from '../settings/use-draft.js';
import { Form } from '../ui/form.js';

const GIB = 2 ** 30;

export function TimelineForm({ settings }: { settings: TimelineSettings }) {
  const draft = useDraft(
    useMemo(
      () => ({
        enabled: String(settings.enabled),
        window: settings.window,
        maxBytes: String(Number((settings.maxBytes / GIB).toPrecision(4))),
      }),
      [settings],
    ),
  );
  const save = async () => {
    const { maxBytes, ...others } = draft.changes;
    await timelineApi.saveSettings({
      ...others,
      maxBytes: maxBytes && Math.ceil(Number(maxBytes) * GIB),
    });
    draft.markSaved();
    return 'The timeline’s settings are saved.';
  };
  const reach = parseDuration(draft.values.window ?? '')?.words;
  return (
    <Form submit={{ children: 'Save' }} action={save}>
      <SwitchSetting draft={draft} name="enabled" label="Record every change" />
      <div class="field-row">
        <TextSetting
          draft={draft}
          name="window"
          label="Reach back"
          hint={reach ? `${reach}. What is older is removed.` : 'Such as 48h or 1 week.'}
        />
        <TextSetting
          draft={draft}
          name="maxBytes"
          label="Most disk (GiB)"
          type="number"
          min={0}
          step="any"
          hint="0 means no limit."
        />
      </div>
    </Form>
  );
}
