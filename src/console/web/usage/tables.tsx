import { useState } from 'preact/hooks';
import { contentApi, type UsageRun, type UsageSum } from '../api/content.js';
import { formatDateTime, formatNumber } from '../format.js';
import { useQuery } from '../state/use-query.js';
import { Loaded } from '../ui/feedback.js';
import { Card } from '../ui/layout.js';
import { type Column, PagedTable, Pager, Table } from '../ui/table.js';
import { formatCost } from './format-cost.js';

const UNKNOWN = 'Unknown';

type NamedSum = UsageSum & { id: string | null; name: string };

export function SumsBy({ group, rows }: { group: 'Model' | 'Project'; rows: NamedSum[] }) {
  const columns: Column<NamedSum>[] = [
    { title: group, cell: ({ name }) => <strong>{name}</strong> },
    { title: 'Runs', kind: 'minor number', cell: ({ runs }) => formatNumber(runs) },
    { title: 'Tokens', kind: 'number', cell: ({ totalTokens }) => formatNumber(totalTokens) },
    {
      title: 'Cost',
      kind: 'number',
      cell: ({ runs, unpricedRuns, costMicros }) =>
        runs === unpricedRuns ? UNKNOWN : formatCost(costMicros),
    },
  ];
  return (
    <Card title={`By ${group.toLowerCase()}`}>
      <PagedTable columns={columns} rows={rows} keyOf={({ id }) => JSON.stringify(id)} />
    </Card>
  );
}

const RUN_COLUMNS: Column<UsageRun>[] = [
  {
    title: 'Model',
    cell: ({ modelId, runtimeId, activityType }) => (
      <>
        <strong>{modelId ?? 'No model given'}</strong>
        <small>
          {runtimeId} · {activityType.replaceAll('_', ' ')}
        </small>
      </>
    ),
  },
  { title: 'Finished', cell: ({ finishedAt }) => formatDateTime(finishedAt) },
  { title: 'Outcome', cell: ({ status }) => status.replaceAll('_', ' ') },
  {
    title: 'Tokens',
    kind: 'number',
    cell: ({ totalTokens }) => (totalTokens === null ? UNKNOWN : formatNumber(totalTokens)),
  },
  {
    title: 'Cost',
    kind: 'number',
    cell: ({ costMicros }) => (costMicros === null ? UNKNOWN : formatCost(costMicros)),
  },
];

/** Give it a new key with a new filter. */
export function Runs({ filter }: { filter: Record<string, string> }) {
  const [offset, setOffset] = useState(0);
  return (
    <Card title="Runs" note="The last finished first.">
      <Loaded query={useQuery(contentApi.usage.runs(filter, offset))}>
        {({ rows, total }) => (
          <>
            <Table columns={RUN_COLUMNS} rows={rows} keyOf={({ id }) => id} />
            <Pager offset={offset} total={total} onOffset={setOffset} />
          </>
        )}
      </Loaded>
    </Card>
  );
}
