import { api } from '../api/routes.js';
import type { Bundle } from '../api/types.js';
import { formatBytes, formatCount, formatExactTime } from '../format.js';
import { useQuery } from '../state/use-query.js';
import { ActionButton } from '../ui/button.js';
import { Badge, Empty, Loaded } from '../ui/feedback.js';
import { Card } from '../ui/layout.js';
import { type Column, PagedTable } from '../ui/table.js';

function Checks({ bundleFile }: Bundle) {
  const verify = async () => {
    await api.recovery.verify(bundleFile);
    return 'Verified: the bundle is authentic and its database is sound.';
  };
  const drill = async () => {
    const { receipt } = await api.recovery.drill(bundleFile);
    return `The drill recovered the database and ${formatCount(receipt.restoredFileCount ?? 0, 'file')}.`;
  };
  return (
    <>
      <ActionButton icon="check" action={verify}>
        Verify
      </ActionButton>
      <ActionButton icon="undo" action={drill}>
        Drill
      </ActionButton>
    </>
  );
}

const COLUMNS: Column<Bundle>[] = [
  {
    title: 'Bundle',
    cell: ({ createdAt, bundleFile }) => (
      <>
        <strong>{formatExactTime(createdAt)}</strong>
        <small>{bundleFile}</small>
      </>
    ),
  },
  {
    title: 'Stored copy',
    cell: ({ verified }) =>
      verified ? <Badge tone="plain">Read back</Badge> : <Badge tone="warn">No receipt</Badge>,
  },
  { title: 'Size', kind: 'number', cell: ({ sizeBytes }) => formatBytes(sizeBytes) },
  { title: 'Actions', kind: 'buttons', cell: (bundle) => <Checks {...bundle} /> },
];

export function BundlesCard() {
  return (
    <Card
      title="Bundles"
      note="A drill unpacks one apart from the live Cell, to prove that it can be restored."
    >
      <Loaded query={useQuery(api.recovery.bundles())}>
        {({ bundles }) =>
          bundles.length === 0 ? (
            <Empty icon="cloud" title="No bundles yet">
              Create one now, or <a href="#/schedules">put them on a schedule</a>.
            </Empty>
          ) : (
            <PagedTable columns={COLUMNS} rows={bundles} keyOf={({ bundleFile }) => bundleFile} />
          )
        }
      </Loaded>
    </Card>
  );
}
