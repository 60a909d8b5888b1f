import { formatDuration } from '../format.js';
import type { Column } from './table.js';
import { RelativeTime } from './time.js';

export const TIMING_COLUMNS: Column<{ startedAt: string; durationMs: number }>[] = [
  { title: 'Started', cell: ({ startedAt }) => <RelativeTime at={startedAt} /> },
  { title: 'Took', kind: 'number', cell: ({ durationMs }) => formatDuration(durationMs) },
];
