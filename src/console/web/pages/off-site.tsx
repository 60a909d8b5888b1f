import { api } from '../api/routes.js';
import type { RecoveryStatus } from '../api/types.js';
import { BundlesCard } from '../bundle/bundles.js';
import { ReceiptsCard } from '../bundle/receipts.js';
import { formatCount } from '../format.js';
import { useQuery } from '../state/use-query.js';
import { ActionButton } from '../ui/button.js';
import { Badge, Loaded } from '../ui/feedback.js';
import { Card, Page } from '../ui/layout.js';

function SetUp({ keyConfigured, destinationConfigured }: RecoveryStatus) {
  if (keyConfigured && destinationConfigured) return null;
  const state = (done: boolean) => (
    <Badge tone={done ? 'good' : 'warn'}>{done ? 'Set' : 'Not set'}</Badge>
  );
  return (
    <Card
      title="Set up off-site copies"
      note="Snapshots lie on the same disk as the data. Give the server these two variables, then restart it."
    >
      <p>
        <strong>A key</strong> {state(keyConfigured)}
        <small>Keep a copy away from this machine: no bundle opens without it.</small>
      </p>
      <pre>
        {'relay-ops recovery key create --out /etc/relay-ops/recovery.key\n'}
        RELAY_RECOVERY_KEY_FILE=/etc/relay-ops/recovery.key
      </pre>
      <p>
        <strong>A destination</strong> {state(destinationConfigured)}
        <small>A folder on another disk, or a bucket.</small>
      </p>
      <pre>RELAY_RECOVERY_DESTINATION=s3://bucket/prefix</pre>
    </Card>
  );
}

async function createBundle(): Promise<string> {
  const { warnings = [] } = await api.recovery.create();
  const caveat =
    warnings.length > 0 ? ` Its snapshot has ${formatCount(warnings.length, 'warning')}.` : '';
  return `The bundle is stored, and was read back whole.${caveat}`;
}

export function OffsitePage() {
  const status = useQuery(api.recovery.status());
  // One corrupt receipt fails the status, and must not hide the bundles.
  const usable = status.data
    ? status.data.keyConfigured && status.data.destinationConfigured
    : Boolean(status.error);
  return (
    <Page
      title="Off-site"
      note="Encrypted bundles that bring the whole Cell back after the loss of this machine."
      actions={
        <ActionButton kind="primary" icon="cloud" disabled={!usable} action={createBundle}>
          Create a bundle
        </ActionButton>
      }
    >
      <Loaded query={status}>{(data) => <SetUp {...data} />}</Loaded>
      {usable && <BundlesCard />}
      {status.data && <ReceiptsCard {...status.data} />}
    </Page>
  );
}
