import { api } from '../api/routes.js';
import type { SnapshotFiles } from '../api/types.js';
import { formatBytes, formatDateTime } from '../format.js';
import { useQuery } from '../state/use-query.js';
import { ActionButton } from '../ui/button.js';
import { Empty, Loaded } from '../ui/feedback.js';
import { SearchBox } from '../ui/form.js';
import { Card } from '../ui/layout.js';
import { type Column, Pager, Table, useSearch } from '../ui/table.js';

export function FilesCard({ id }: { id: string }) {
  const { page, setText, setOffset } = useSearch();
  const query = useQuery(api.snapshots.files(id, page));
  const columns: Column<SnapshotFiles['files'][number]>[] = [
    {
      title: 'Path',
      cell: ({ path, target, originalName }) => (
        <>
          <code>{path}</code>
          {originalName && <small>Uploaded as {originalName}</small>}
          {target && <small>A link to {target}</small>}
        </>
      ),
    },
    { title: 'Modified', cell: ({ modifiedAt }) => formatDateTime(modifiedAt) },
    { title: 'Size', kind: 'number', cell: ({ size }) => formatBytes(size) },
    {
      title: 'Actions',
      kind: 'buttons',
      cell: ({ path, type }) =>
        type === 'file' && (
          <ActionButton
            kind="quiet"
            icon="download"
            label={`Download ${path}`}
            action={() => api.snapshots.downloadFile(id, path)}
          />
        ),
    },
  ];
  return (
    <Card
      title="Files"
      note="Get one back without restoring the rest"
      actions={<SearchBox label="Search paths" onText={setText} />}
    >
      <Loaded query={query}>
        {({ files, total }) =>
          total === 0 ? (
            <Empty icon="file" title={page.search ? 'No path matches' : 'No files'}>
              {page.search
                ? 'Try a shorter part of the path.'
                : 'This snapshot holds the database alone.'}
            </Empty>
          ) : (
            <>
              <Table columns={columns} rows={files} keyOf={({ path }) => path} />
              <Pager offset={page.offset} total={total} onOffset={setOffset} />
            </>
          )
        }
      </Loaded>
    </Card>
  );
}
