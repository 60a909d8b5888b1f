import { contentApi } from '../api/content.js';
import { formatCount } from '../format.js';
import { useQuery } from '../state/use-query.js';
import { FormDialog } from '../ui/dialog.js';
import { Loaded } from '../ui/feedback.js';
import { Field } from '../ui/form.js';

async function save(values: Record<string, string>): Promise<string> {
  await contentApi.log.saveSettings(values);
  const days = Number(values.maxAgeDays);
  return `Log rows are kept for ${days > 0 ? formatCount(days, 'day') : 'ever'}.`;
}

export function RetentionDialog({ onClose }: { onClose: () => void }) {
  return (
    <FormDialog
      title="How long to keep the log"
      submit={{ children: 'Save' }}
      action={save}
      onClose={onClose}
    >
      <Loaded query={useQuery(contentApi.log.settings())}>
        {({ maxAgeDays }) => (
          <Field
            label="Days"
            name="maxAgeDays"
            type="number"
            min={0}
            max={999_999}
            defaultValue={maxAgeDays}
            hint="Older rows are deleted as soon as you save. 0 keeps them for ever."
            required
          />
        )}
      </Loaded>
    </FormDialog>
  );
}
