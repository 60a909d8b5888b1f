import { useState } from 'preact/hooks';
import { contentApi } from '../api/content.js';
import { useQuery } from '../state/use-query.js';
import { Empty, Loaded } from '../ui/feedback.js';
import { Pager } from '../ui/table.js';
import { Lines } from './lines.js';

/** The whole log, a page at a time. Give it a new key with a new filter. */
export function History({ filter, text }: { filter: Record<string, string>; text: string }) {
  const [offset, setOffset] = useState(0);
  return (
    <Loaded query={useQuery(contentApi.log.history(filter, offset))}>
      {({ rows, total }) => (
        <>
          <Lines rows={rows} text={text} empty={<Empty icon="search" title="No row matches" />} />
          <Pager offset={offset} total={total} onOffset={setOffset} />
        </>
      )}
    </Loaded>
  );
}
