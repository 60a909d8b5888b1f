import { useState } from 'preact/hooks';
import { api } from '../api/routes.js';
import type { Snapshot, SnapshotDiff } from '../api/types.js';
import { formatCount, formatExactTime, formatNumber } from '../format.js';
import { useQuery } from '../state/use-query.js';
import { Badge, Loaded, ShortList, type Tone } from '../ui/feedback.js';
import { Card } from '../ui/layout.js';
import { type Column, Table } from '../ui/table.js';
import { isRestorable } from './labels.js';

export const LIVE = 'live';
const SHOWN_UNFOLDED = 8;

type Counts = SnapshotDiff['tables'][number];

const GROUPS: { key: keyof SnapshotDiff['files']; tone: Tone; live: string; other: string }[] = [
  {
    key: 'removed',
    tone: 'bad',
    live: 'Removed by a restore',
    other: 'Only in the other snapshot',
  },
  { key: 'changed', tone: 'warn', live: 'Put back as they were', other: 'With different content' },
  { key: 'added', tone: 'good', live: 'Brought back by a restore', other: 'Only in this snapshot' },
];

const rowsText = (rows: number | null) => (rows === null ? 'no table' : formatNumber(rows));

function RowChange({ snapshot, against }: Counts) {
  const change = (snapshot ?? 0) - (against ?? 0);
  return (
    <Badge tone={change < 0 ? 'bad' : 'good'}>
      {change.toLocaleString('en', { signDisplay: 'exceptZero' })}
    </Badge>
  );
}

export function Differences({ files, tables, against }: SnapshotDiff & { against: string }) {
  const side = against === LIVE ? 'live' : 'other';
  const groups = GROUPS.filter(({ key }) => files[key].length > 0);
  const differing = tables.filter((table) => table.snapshot !== table.against);
  const columns: Column<Counts>[] = [
    { title: 'Table', cell: ({ name }) => <code>{name}</code> },
    {
      title: side === 'live' ? 'Rows now' : 'Rows in the other',
      kind: 'number',
      cell: (table) => rowsText(table.against),
    },
    { title: 'In this snapshot', kind: 'number', cell: (table) => rowsText(table.snapshot) },
    { title: 'Change', kind: 'minor number', cell: (table) => <RowChange {...table} /> },
  ];
  return (
    <>
      {groups.length === 0 && <p>The files are the same.</p>}
      {groups.map(({ key, tone, [side]: title }) => (
        <details key={key} open={files[key].length <= SHOWN_UNFOLDED}>
          <summary>
            {title} <Badge tone={tone}>{formatCount(files[key].length, 'file')}</Badge>
          </summary>
          <ShortList items={files[key]} />
        </details>
      ))}
      {differing.length > 0 && (
        <Table columns={columns} rows={differing} keyOf={({ name }) => name} />
      )}
      <p class="muted">
        {differing.length > 0 ? 'The other tables' : 'All tables'} have as many rows on both sides.
        What the rows hold may still differ.
      </p>
    </>
  );
}

function Comparison({ id, against }: { id: string; against: string }) {
  const diff = useQuery(api.snapshots.diff(id, against));
  return <Loaded query={diff}>{(data) => <Differences {...data} against={against} />}</Loaded>;
}

export function DifferencesCard({ id, snapshots }: { id: string; snapshots: Snapshot[] }) {
  // Nothing is compared unasked, since that may read every live file.
  const [against, setAgainst] = useState('');
  const others = snapshots.filter((other) => other.id !== id && isRestorable(other));
  const choice = (
    <select
      aria-label="Compare with"
      onChange={({ currentTarget }) => setAgainst(currentTarget.value)}
    >
      <option value="">Compare with…</option>
      <option value={LIVE}>The live data</option>
      {others.map((other) => (
        <option key={other.id} value={other.id}>
          {formatExactTime(other.createdAt)}: {other.label}
        </option>
      ))}
    </select>
  );
  return (
    <Card title="Differences" note="Files by content, tables by row count" actions={choice}>
      {against && <Comparison key={against} id={id} against={against} />}
    </Card>
  );
}
