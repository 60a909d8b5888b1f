import type { RecoveryStatus } from '../api/types.js';
import { Badge, NoticeList } from '../ui/feedback.js';
import { Card } from '../ui/layout.js';
import { Prose } from '../ui/prose.js';
import { type Column, Table } from '../ui/table.js';
import { TIMING_COLUMNS } from '../ui/timing-columns.js';

const NAMES = { create: 'Creation', verify: 'Verification', drill: 'Drill', restore: 'Restore' };

const COLUMNS: Column<RecoveryStatus['receipts'][number]>[] = [
  {
    title: 'Operation',
    cell: ({ operation, status, reason, bundleFile }) => (
      <>
        <strong>{NAMES[operation]}</strong>
        {status === 'failed' && (
          <p>
            <Prose text={reason} />
          </p>
        )}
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

export function ReceiptsCard({ receipts, damagedReceipts = [] }: RecoveryStatus) {
  if (receipts.length + damagedReceipts.length === 0) return null;
  return (
    <Card title="Receipts" note="The record of what was done with bundles">
      <NoticeList tone="warn" title="These receipts cannot be read" items={damagedReceipts} />
      <Table columns={COLUMNS} rows={receipts} keyOf={({ operationId }) => operationId} />
    </Card>
  );
}
