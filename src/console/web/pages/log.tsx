import { useState } from 'preact/hooks';
import { formatCount } from '../format.js';
import { History } from '../log/history.js';
import { Lines } from '../log/lines.js';
import { RetentionDialog } from '../log/retention-dialog.js';
import { useDebounced } from '../state/use-debounced.js';
import { KEPT_ROWS, type LiveLog, useLog } from '../state/use-log.js';
import '../styles/content-pages.css';
import { Button } from '../ui/button.js';
import { DialogButton } from '../ui/dialog.js';
import { Badge, Empty, Notice } from '../ui/feedback.js';
import { Field, SearchBox } from '../ui/form.js';
import { Page } from '../ui/layout.js';

const NO_RANGE = { since: '', until: '' };

/** The fields give a minute of the browser's time zone. */
function instant(minute: string, seconds: string): string {
  const time = new Date(`${minute}:${seconds}`);
  return minute && time.getFullYear() >= 1000 ? time.toISOString() : '';
}

interface LiveRowsProps {
  log: LiveLog;
  text: string;
  filtered: boolean;
  onBrowse: () => void;
}

function LiveRows({ log: { rows, trouble, missed }, text, filtered, onBrowse }: LiveRowsProps) {
  const browse = <Button onClick={onBrowse}>Browse the history</Button>;
  const empty = trouble === null && (
    <Empty icon="pulse" title={filtered ? 'No row matches' : 'The log is empty'}>
      {filtered
        ? 'New rows that match will appear here.'
        : 'Rows appear as Relay writes them, or as they are sent to POST /api/logs.'}
    </Empty>
  );
  return (
    <>
      {missed > 0 && (
        <Notice tone="warn" action={browse}>
          The pause skipped {formatCount(missed, 'row')}: only the last {KEPT_ROWS} are shown.
        </Notice>
      )}
      <Lines rows={rows} text={text} empty={empty} />
      {rows.length === KEPT_ROWS && (
        <div class="log-gap">
          <span class="muted">Older rows are not shown here.</span>
          {browse}
        </div>
      )}
    </>
  );
}

export function LogPage() {
  const [eventType, setEventType] = useState('');
  const [taskId, setTaskId] = useState('');
  const [text, setText] = useState('');
  /** Set while the history is shown. */
  const [range, setRange] = useState<typeof NO_RANGE>();
  const filter = { eventType: useDebounced(eventType), taskId: useDebounced(taskId) };
  const log = useLog(filter.eventType, filter.taskId);
  const history = range && {
    ...filter,
    since: instant(range.since, '00'),
    until: instant(range.until, '59'),
  };

  const bound = (label: string, name: keyof typeof NO_RANGE) => (
    <Field
      label={label}
      type="datetime-local"
      max="9999-12-31T23:59"
      value={range?.[name] ?? ''}
      onChange={({ currentTarget }) =>
        setRange({ ...NO_RANGE, ...range, [name]: currentTarget.value })
      }
    />
  );
  const liveControls = (
    <>
      {log.trouble === null && (
        <Badge tone={log.paused ? 'plain' : 'good'}>
          {log.paused ? 'Paused' : 'Live'}
          {log.unseen > 0 && `, ${formatCount(log.unseen, 'new row')}`}
        </Badge>
      )}
      <Button onClick={log.togglePause}>{log.paused ? 'Resume' : 'Pause'}</Button>
    </>
  );

  return (
    <Page
      title="Live log"
      note="What the agents write, newest first. Choose a time to look back."
      actions={
        <>
          {history ? (
            <Button onClick={() => setRange(undefined)}>Back to live</Button>
          ) : (
            liveControls
          )}
          <DialogButton dialog={(close) => <RetentionDialog onClose={close} />}>
            Retention
          </DialogButton>
        </>
      }
    >
      {!history && log.trouble && <Notice tone="bad">{log.trouble}</Notice>}
      <div class="card stack">
        <div class="filters">
          <SearchBox label="Text in these rows" onText={setText} />
          <SearchBox label="Exact event" onText={setEventType} />
          <SearchBox label="Task id" onText={setTaskId} />
        </div>
        <div class="time-range">
          {bound('From', 'since')}
          {bound('Until', 'until')}
        </div>
        {history ? (
          <History key={JSON.stringify(history)} filter={history} text={text} />
        ) : (
          <LiveRows
            log={log}
            text={text}
            filtered={Boolean(eventType || taskId || text)}
            onBrowse={() => setRange(NO_RANGE)}
          />
        )}
      </div>
    </Page>
  );
}
