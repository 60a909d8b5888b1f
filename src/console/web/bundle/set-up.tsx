import type { RecoveryStatus } from '../api/types.js';
import { Badge } from '../ui/feedback.js';

function State({ done }: { done: boolean }) {
  return <Badge tone={done ? 'good' : 'warn'}>{done ? 'Set' : 'Not set'}</Badge>;
}

export function BundleSetUp({ keyConfigured, destinationConfigured }: RecoveryStatus) {
  return (
    <>
      <p>Give the server these two variables, then restart it.</p>
      <p>
        <strong>A key</strong> <State done={keyConfigured} />
        <small>Keep a copy away from this machine: no bundle opens without it.</small>
      </p>
      <pre>
        {'relay-ops recovery key create --out /etc/relay-ops/recovery.key\n'}
        RELAY_RECOVERY_KEY_FILE=/etc/relay-ops/recovery.key
      </pre>
      <p>
        <strong>A destination</strong> <State done={destinationConfigured} />
        <small>A folder on another disk, or a bucket.</small>
      </p>
      <pre>RELAY_RECOVERY_DESTINATION=s3://bucket/prefix</pre>
    </>
  );
}
