import { useState } from 'preact/hooks';
import type { LogRow } from '../api/types.js';
import { useDebounced } from '../state/use-debounced.js';
import { KEPT_ROWS, useLog } from '../state/use-log.js';
import { Button } from '../ui/button.js';
import { Badge, Empty, Notice, type Tone } from '../ui/feedback.js';
import { SearchBox } from '../ui/form.js';
import { Page } from '../ui/layout.js';

const SUMMARY_CHARACTERS = 300;

const clock = new Intl.DateTimeFormat(undefined, {
  month: 'short',
  day: '2-digit',
  hour: '2-digit',
  minute: '2-digit',
  second: '2-digit',
  hourCycle: 'h23',
});

function toneOf(event: string): Tone {
  if (/error|fail/i.test(event)) return 'bad';
  return /complete/i.test(event) ? 'good' : 'plain';
}

function Line({ timestamp, agentType, event, payload, taskId }: LogRow) {
  const [open, setOpen] = useState(false);
  return (
    <details onToggle={({ currentTarget }) => setOpen(currentTarget.open)}>
      <summary>
        <time dateTime={timestamp}>{clock.format(new Date(timestamp))}</time>
        <span>
          <Badge tone={toneOf(event)}>{event}</Badge>
        </span>
        <span>{agentType}</span>
        <code>{payload?.slice(0, SUMMARY_CHARACTERS)}</code>
      </summary>
      {open && (
        <pre>
          {[taskId && `Task ${taskId}`, payload ?? 'No payload'].filter(Boolean).join('\n')}
        </pre>
      )}
    </details>
  );
}

export function LogPage() {
  const [eventType, setEventType] = useState('');
  const [taskId, setTaskId] = useState('');
  const [text, setText] = useState('');
  const [frozen, setFrozen] = useState<LogRow[]>();
  const { rows, trouble } = useLog(useDebounced(eventType), useDebounced(taskId));

  const wanted = text.toLowerCase();
  const shown = (frozen ?? rows).filter(({ agentType, event, payload }) =>
    [agentType, event, payload].some((part) => part?.toLowerCase().includes(wanted)),
  );
  const filtered = Boolean(eventType || taskId || text);
  // The server applies these two, so a paused view would not answer to them.
  const resuming = (set: (value: string) => void) => (value: string) => {
    set(value);
    setFrozen(undefined);
  };

  return (
    <Page
      title="Live log"
      note={`What the agents write, newest first. The last ${KEPT_ROWS} rows stay here.`}
      actions={
        <>
          {trouble === null && (
            <Badge tone={frozen ? 'plain' : 'good'}>{frozen ? 'Paused' : 'Live'}</Badge>
          )}
          <Button onClick={() => setFrozen(frozen ? undefined : rows)}>
            {frozen ? 'Resume' : 'Pause'}
          </Button>
        </>
      }
    >
      {trouble && <Notice tone="bad">{trouble}</Notice>}
      <div class="card stack">
        <div class="filters">
          <SearchBox label="Text in these rows" onText={setText} />
          <SearchBox label="Exact event" onText={resuming(setEventType)} />
          <SearchBox label="Task id" onText={resuming(setTaskId)} />
        </div>
        <div class="log" role="log" aria-label="Log rows" aria-live="off">
          {shown.map((row) => (
            <Line key={row.id} {...row} />
          ))}
          {shown.length === 0 && trouble === null && (
            <Empty icon="pulse" title={filtered ? 'No row matches' : 'The log is empty'}>
              {filtered
                ? 'New rows that match will appear here.'
                : 'Rows appear as Relay writes them, or as they are sent to POST /api/logs.'}
            </Empty>
          )}
        </div>
      </div>
    </Page>
  );
}
