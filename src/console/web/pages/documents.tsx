import { api } from '../api/routes.js';
import type { ListedDocument } from '../api/types.js';
import { DOCUMENT_COLUMNS } from '../document/columns.js';
import { DropZone } from '../document/drop-zone.js';
import { OcrDialog } from '../document/ocr-dialog.js';
import { StateLegend } from '../document/states.js';
import { formatCount } from '../format.js';
import { useQuery } from '../state/use-query.js';
import '../styles/content-pages.css';
import { DialogButton } from '../ui/dialog.js';
import { Empty, Loaded } from '../ui/feedback.js';
import { SearchBox } from '../ui/form.js';
import { Card, Page } from '../ui/layout.js';
import { Pager, Table, useSearch } from '../ui/table.js';

const awaitsText = ({ status }: ListedDocument) => status === 'uploaded' || status === 'processing';

export function DocumentsPage() {
  const { page, setText, setOffset } = useSearch();
  const query = useQuery(api.documents.list(page), ({ documents }) =>
    documents.some(awaitsText) ? 1000 : 10_000,
  );
  return (
    <Page
      title="Documents"
      note="The files of this Cell, searchable by name and by content."
      actions={
        <>
          <a class="button" href="#/find">
            Deleted documents
          </a>
          <DialogButton dialog={(close) => <OcrDialog onClose={close} />}>
            Scan languages
          </DialogButton>
        </>
      }
    >
      <DropZone />
      <Card
        title={page.search ? 'Search results' : 'All documents'}
        note={query.data && formatCount(query.data.total, 'document')}
        actions={<SearchBox label="Search documents" onText={setText} />}
      >
        <Loaded query={query}>
          {({ documents, total }) =>
            total === 0 ? (
              <Empty
                icon={page.search ? 'search' : 'file'}
                title={page.search ? 'Nothing matches' : 'No documents yet'}
              >
                {page.search
                  ? 'Every word must be in the name or the text.'
                  : 'Drop a file on this page to add the first.'}
              </Empty>
            ) : (
              <>
                <Table columns={DOCUMENT_COLUMNS} rows={documents} keyOf={({ id }) => id} />
                <Pager offset={page.offset} total={total} onOffset={setOffset} />
                <StateLegend />
              </>
            )
          }
        </Loaded>
      </Card>
    </Page>
  );
}
