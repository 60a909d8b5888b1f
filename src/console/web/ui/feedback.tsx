import type { ComponentChildren } from 'preact';
import type { Query } from '../state/use-query.js';
import { Icon, type IconName } from './icon.js';
import { Prose } from './prose.js';

export type Tone = 'good' | 'warn' | 'bad' | 'info' | 'plain';

interface TonedProps {
  tone: Tone;
  children: ComponentChildren;
}

export function Badge({ tone, children }: TonedProps) {
  return <span class={`badge ${tone}`}>{children}</span>;
}

interface NoticeProps extends TonedProps {
  icon?: IconName;
  action?: ComponentChildren;
}

export function Notice({
  tone,
  icon = tone === 'good' ? 'check' : 'alert',
  children,
  action,
}: NoticeProps) {
  return (
    <div class={`notice ${tone}`} role={tone === 'bad' ? 'alert' : undefined}>
      <Icon name={icon} />
      <div>{children}</div>
      {action}
    </div>
  );
}

export function Warnings({ items }: { items: string[] }) {
  return items.map((text) => (
    <Notice tone="warn">
      <Prose text={text} />
    </Notice>
  ));
}

/** Shows nothing without `items`. */
export function NoticeList({ tone, title, items }: { tone: Tone; title: string; items: string[] }) {
  if (items.length === 0) return null;
  return (
    <Notice tone={tone}>
      <strong>{title}</strong>
      <ShortList items={items} />
    </Notice>
  );
}

const LIST_LIMIT = 200;

interface ShortListProps {
  items: string[];
  draw?: (item: string) => ComponentChildren;
}

/** A list that may be too long to draw. */
export function ShortList({ items, draw = (item) => item }: ShortListProps) {
  return (
    <ul class="short-list" tabIndex={0}>
      {items.slice(0, LIST_LIMIT).map((item) => (
        <li key={item}>{draw(item)}</li>
      ))}
      {items.length > LIST_LIMIT && <li>… and {items.length - LIST_LIMIT} more</li>}
    </ul>
  );
}

interface FoldProps {
  title: string;
  tone: Tone;
  /** With its noun. */
  count: string;
  open: boolean;
  children: ComponentChildren;
}

/** A list that opens on a click. */
export function Fold({ title, tone, count, open, children }: FoldProps) {
  return (
    <details open={open}>
      <summary>
        {title} <Badge tone={tone}>{count}</Badge>
      </summary>
      {children}
    </details>
  );
}

interface EmptyProps {
  icon: IconName;
  title: string;
  children?: ComponentChildren;
}

export function Empty({ icon, title, children }: EmptyProps) {
  return (
    <div class="empty">
      <Icon name={icon} />
      <strong>{title}</strong>
      <p>{children}</p>
    </div>
  );
}

interface LoadedProps<T> {
  query: Query<T>;
  children: (data: T) => ComponentChildren;
}

/** The last answer stays through a failure, so that an open form or dialog is not lost. */
export function Loaded<T>({ query: { data, error }, children }: LoadedProps<T>) {
  return (
    <>
      {error && (
        <Notice tone="bad">
          <Prose text={error} />
        </Notice>
      )}
      {data !== undefined && children(data)}
      {data === undefined && !error && (
        <div class="empty loading" role="status" aria-label="Loading">
          <span class="spinner" />
        </div>
      )}
    </>
  );
}
