import type { RecoveryStatus } from '../api/types.js';
import { Badge } from '../ui/feedback.js';
import { Card } from '../ui/layout.js';
import { type Column, Table } from '../ui/table.js';
import { TIMING_COLUMNS } from '../ui/timing-columns.js';

const NAMES = { create: 'Creation', verify: 'Verification', drill: 'Drill', restore: 'Restore' };

const COLUMNS: Column<RecoveryStatus['receipts'][number]>[] = [
  {
    title: 'Operation',
    cell: ({ operation, status, reasonCode, bundleFile }) => (
      <>
        <strong>{NAMES[operation]}</strong>
        {status === 'failed' && <code> {reasonCode}</code>}
        {bundleFile !== 'pending' && <small>{bundleFile}</small>}
      </>
    ),
  },
  {
    title: 'Result',
    cell: ({ status }) => <Badge tone={status === 'failed' ? 'bad' : 'good'}>{status}</Badge>,
  },
  ...TIMING_COLUMNS,
];

export function ReceiptsCard({ receipts }: RecoveryStatus) {
  if (receipts.length === 0) return null;
  return (
    <Card title="Receipts">
      <Table columns={COLUMNS} rows={receipts} keyOf={({ operationId }) => operationId} />
    </Card>
  );
}
