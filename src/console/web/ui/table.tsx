import type { ComponentChildren } from 'preact';
import { useEffect, useState } from 'preact/hooks';
import { formatNumber } from '../format.js';
import { useDebounced } from '../state/use-debounced.js';
import { Button } from './button.js';

const PAGE_SIZE = 50;

export interface Column<Row> {
  title: string;
  /** What is `minor` is left out on a phone. */
  kind?: 'number' | 'minor number' | 'buttons';
  cell: (row: Row) => ComponentChildren;
}

interface TableProps<Row> {
  columns: Column<Row>[];
  rows: Row[];
  keyOf: (row: Row) => string;
}

export function Table<Row>({ columns, rows, keyOf }: TableProps<Row>) {
  return (
    <table>
      <thead>
        <tr>
          {columns.map(({ title, kind }) => (
            <th scope="col" class={kind}>
              <span>{title}</span>
            </th>
          ))}
        </tr>
      </thead>
      <tbody>
        {rows.map((row) => (
          <tr key={keyOf(row)}>
            {columns.map(({ title, kind, cell }) => (
              <td class={kind} data-title={title}>
                {cell(row)}
              </td>
            ))}
          </tr>
        ))}
      </tbody>
    </table>
  );
}

/** The parameters of a paged search, which returns to its first page when the text changes. */
export function useSearch() {
  const [text, setText] = useState('');
  const search = useDebounced(text);
  const [place, setPlace] = useState({ search, offset: 0 });
  const offset = place.search === search ? place.offset : 0;
  const setOffset = (next: number) => setPlace({ search, offset: next });
  return { page: { search, offset, limit: PAGE_SIZE }, setText, setOffset };
}

interface PagerProps {
  offset: number;
  total: number;
  onOffset: (offset: number) => void;
}

export function Pager({ offset, total, onOffset }: PagerProps) {
  const end = Math.min(offset + PAGE_SIZE, total);
  // The last row of the last page was deleted.
  useEffect(() => {
    if (offset > 0 && offset >= total) onOffset(offset - PAGE_SIZE);
  }, [offset, total]);
  if (total <= PAGE_SIZE) return null;
  return (
    <nav class="actions pager" aria-label="Pages">
      <span>
        {formatNumber(offset + 1)}–{formatNumber(end)} of {formatNumber(total)}
      </span>
      <Button disabled={offset === 0} onClick={() => onOffset(offset - PAGE_SIZE)}>
        Previous
      </Button>
      <Button disabled={end === total} onClick={() => onOffset(end)}>
        Next
      </Button>
    </nav>
  );
}

/** For a list that the server sends whole. */
export function PagedTable<Row>({ rows, ...table }: TableProps<Row>) {
  const [offset, setOffset] = useState(0);
  return (
    <>
      <Table {...table} rows={rows.slice(offset, offset + PAGE_SIZE)} />
      <Pager offset={offset} total={rows.length} onOffset={setOffset} />
    </>
  );
}
