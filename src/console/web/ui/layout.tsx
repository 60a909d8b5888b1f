import type { ComponentChildren } from 'preact';
import { useEffect, useId } from 'preact/hooks';
import { useMayCall } from '../state/caller.js';
import { useCell } from '../state/use-cell.js';
import type { Tone } from './feedback.js';

interface SectionProps {
  title: string;
  note?: ComponentChildren;
  actions?: ComponentChildren;
  children: ComponentChildren;
}

export function Page({ title, note, actions, children }: SectionProps) {
  const name = useCell()?.name;
  useEffect(() => {
    document.title = [title, name, 'relay-ops'].filter(Boolean).join(' · ');
  }, [title, name]);
  return (
    <>
      <header class="heading">
        <div>
          <h1>{title}</h1>
          <p>{note}</p>
        </div>
        <div class="actions">{actions}</div>
      </header>
      {children}
    </>
  );
}

export function Card({ title, note, actions, children }: SectionProps) {
  const titleId = useId();
  return (
    <section class="card stack" aria-labelledby={titleId}>
      <header class="heading">
        <div>
          <h2 id={titleId}>{title}</h2>
          <p>{note}</p>
        </div>
        <div class="actions">{actions}</div>
      </header>
      {children}
    </section>
  );
}

interface FactProps {
  name: string;
  note?: ComponentChildren;
  tone?: Tone;
  children: ComponentChildren;
}

/** One entry of a `<dl class="facts">`. */
export function Fact({ name, note, tone, children }: FactProps) {
  return (
    <div class={tone}>
      <dt>{name}</dt>
      <dd class="value">{children}</dd>
      {note && <dd>{note}</dd>}
    </div>
  );
}

/** Leaves out what the token may not read. */
export function IfAllowed({ needs, children }: { needs: string; children: ComponentChildren }) {
  return useMayCall(needs) && <>{children}</>;
}
