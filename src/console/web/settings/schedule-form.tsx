import type { ComponentChildren } from 'preact';
import { useState } from 'preact/hooks';
import { codeOf } from '../api/api-error.js';
import type { RetentionPlan, Settings } from '../api/types.js';
import { formatCount, messageOf } from '../format.js';
import { type Query, useQuery } from '../state/use-query.js';
import { Button } from '../ui/button.js';
import { Dialog, FormDialog } from '../ui/dialog.js';
import { Loaded, Notice } from '../ui/feedback.js';
import { Form } from '../ui/form.js';
import { IntervalSetting, isOn, RetentionSettings, SwitchSetting } from './fields.js';
import { type Copies, PlanLists } from './retention-plan.js';
import { type Draft, useDraft } from './use-draft.js';

interface ScheduleFormProps {
  switchLabel: string;
  settings: object;
  save: (changes: Settings) => Promise<unknown>;
  /** Absent where nothing can be removed. */
  copies?: Copies;
  /** Further fields. */
  children?: (draft: Draft) => ComponentChildren;
}

/** Off-site copies are pruned only while their schedule is on. */
const mayRemove = (changes: Settings) =>
  isOn(changes.enabled) || Object.keys(changes).some((name) => /^(max|keep)/.test(name));

/** The plan, or why there is none. A mistake in the form is thrown, to be shown there. */
function tryOut(copies: Copies, changes: Settings): Promise<Query<RetentionPlan>> {
  return copies
    .plan(changes)
    .load()
    .then(
      (data) => ({ data }),
      (error: unknown) => {
        if (codeOf(error) === 'VALIDATION_FAILED') throw error;
        return { error: messageOf(error) };
      },
    );
}

function Preview({ copies, changes }: { copies: Copies; changes: Settings }) {
  return (
    <div class="stack">
      <Loaded query={useQuery(copies.plan(changes))}>
        {(plan) => <PlanLists plan={plan} copies={copies} />}
      </Loaded>
    </div>
  );
}

/** Saves only what was changed, and asks first if that would remove a copy. */
export function ScheduleForm({ switchLabel, settings, save, copies, children }: ScheduleFormProps) {
  const draft = useDraft(settings);
  const { changes } = draft;
  const [doubt, setDoubt] = useState<Query<RetentionPlan>>();
  const [previewing, setPreviewing] = useState(false);

  const store = async () => {
    await save(changes);
    draft.markSaved();
    return 'The schedule is saved.';
  };
  const submit = async () => {
    const plan = copies && mayRemove(changes) ? await tryOut(copies, changes) : undefined;
    if (!plan || plan.data?.remove.length === 0) return store();
    setDoubt(plan);
    return undefined;
  };

  return (
    <>
      <Form
        submit={{ children: 'Save' }}
        action={submit}
        buttons={copies && <Button onClick={() => setPreviewing(true)}>Show what is kept</Button>}
      >
        <SwitchSetting draft={draft} name="enabled" label={switchLabel} />
        <IntervalSetting draft={draft} name="interval" label="Every" />
        {children?.(draft)}
        <RetentionSettings draft={draft} />
      </Form>
      {copies && previewing && (
        <Dialog title="What these rules keep" onClose={() => setPreviewing(false)}>
          <Preview copies={copies} changes={changes} />
        </Dialog>
      )}
      {copies && doubt && (
        <FormDialog
          title={
            doubt.data
              ? `This removes ${formatCount(doubt.data.remove.length, copies.noun)}`
              : 'What this removes is not known'
          }
          submit={{ kind: 'danger', children: doubt.data ? 'Save and remove' : 'Save anyway' }}
          action={store}
          onClose={() => setDoubt(undefined)}
        >
          {doubt.data ? (
            <PlanLists plan={doubt.data} copies={copies} />
          ) : (
            <Notice tone="bad">{doubt.error}</Notice>
          )}
        </FormDialog>
      )}
    </>
  );
}
