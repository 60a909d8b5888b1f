import { useState } from 'preact/hooks';
import { api } from '../api/routes.js';
import type { ClearResult } from '../api/types.js';
import { useQuery } from '../state/use-query.js';
import { DialogButton, FormDialog } from '../ui/dialog.js';
import { Empty, Loaded, Notice, NoticeList } from '../ui/feedback.js';
import { Switch } from '../ui/form.js';
import { Card, Page } from '../ui/layout.js';

interface ToolProps {
  verb: string;
  effect: string;
  action: (snapshotFirst: boolean) => Promise<string>;
}

function Tool({ verb, effect, action }: ToolProps) {
  const dialog = (close: () => void) => (
    <FormDialog
      title={`${verb} this Cell?`}
      submit={{ kind: 'danger', children: `${verb} now` }}
      action={(values) => action('snapshotFirst' in values)}
      onClose={close}
    >
      <Notice tone="warn">All projects, tasks, logs, documents and uploads are deleted.</Notice>
      <Switch name="snapshotFirst" label="Take a snapshot first" defaultChecked />
    </FormDialog>
  );
  return (
    <Card title={verb} note={effect}>
      <div class="actions">
        <DialogButton dialog={dialog}>{verb} the Cell</DialogButton>
      </div>
    </Card>
  );
}

function Tools() {
  const [packErrors, setPackErrors] = useState<string[]>([]);
  const [leftovers, setLeftovers] = useState<ClearResult['notRemoved']>();
  const seed = async (snapshotFirst: boolean) => {
    const { seeded, notRemoved } = await api.seed(snapshotFirst);
    setLeftovers(notRemoved);
    setPackErrors(seeded.packReseedErrors.map(({ packId, error }) => `${packId}: ${error}`));
    return 'The Cell now holds the sample business.';
  };
  const clear = async (snapshotFirst: boolean) => {
    const { notRemoved } = await api.clear(snapshotFirst);
    setLeftovers(notRemoved);
    setPackErrors([]);
    return notRemoved ? 'The Cell is cleared, but some files remain.' : 'The Cell is empty.';
  };
  return (
    <>
      <div class="columns">
        <Tool
          verb="Seed"
          effect="Replaces the content with a sample business and the packs’ rows."
          action={seed}
        />
        <Tool
          verb="Clear"
          effect="Deletes all rows and uploads. Settings and snapshots stay."
          action={clear}
        />
      </div>
      <NoticeList tone="warn" title="Packs that were not seeded" items={packErrors} />
      <NoticeList
        tone="warn"
        title="Files that could not be removed"
        items={leftovers?.map(({ path, error }) => `${path}: ${error}`) ?? []}
      />
    </>
  );
}

export function SampleDataPage() {
  return (
    <Page title="Sample data" note="For a staging or development Cell.">
      <Loaded query={useQuery(api.status())}>
        {({ dataOperationsAllowed }) =>
          dataOperationsAllowed ? (
            <Tools />
          ) : (
            <div class="card">
              <Empty icon="shield" title="Seed and clear are closed">
                This is a production Cell. On a staging copy, start the server with{' '}
                <code>RELAY_STAGING=true</code>.
              </Empty>
            </div>
          )
        }
      </Loaded>
    </Page>
  );
}
