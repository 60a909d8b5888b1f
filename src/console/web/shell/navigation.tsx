import { useState } from 'preact/hooks';
import { caller, mayCall } from '../state/caller.js';
import { lock, session } from '../state/session.js';
import { useStore } from '../state/store.js';
import { useCell } from '../state/use-cell.js';
import { Button } from '../ui/button.js';
import { Badge } from '../ui/feedback.js';
import { Icon } from '../ui/icon.js';
import { Brand } from './brand.js';
import { SECTIONS } from './pages.js';

/** On a phone it is folded away behind a button. */
export function Navigation({ current }: { current: string }) {
  const [open, setOpen] = useState(false);
  const token = useStore(caller);
  const cell = useCell();
  const sections = SECTIONS.map(({ title, pages }) => ({
    title,
    pages: pages.filter(({ needs }) => mayCall(token, needs)),
  })).filter(({ pages }) => pages.length > 0);
  return (
    <header class="sidebar">
      <div class="identity">
        <Brand />
        <p class="cell-name" title={cell?.dataDir}>
          {cell?.name}
        </p>
      </div>
      <button type="button" class="button menu" aria-expanded={open} onClick={() => setOpen(!open)}>
        <Icon name={open ? 'close' : 'menu'} />
        Menu
      </button>
      <nav aria-label="Main">
        {sections.map(({ title, pages }) => (
          <>
            {title && <small>{title}</small>}
            {pages.map(({ path, name, icon }) => (
              <a
                href={`#/${path}`}
                aria-current={path === current ? 'page' : undefined}
                onClick={() => setOpen(false)}
              >
                <Icon name={icon} />
                {name}
              </a>
            ))}
          </>
        ))}
      </nav>
      {session.value.token && token && (
        <p class="token">
          <strong>{token.name}</strong> <Badge tone="plain">{token.scope} token</Badge>
        </p>
      )}
      <div class="actions">
        <a href="docs">API reference</a>
        {session.value.token && <Button onClick={lock}>Lock</Button>}
      </div>
    </header>
  );
}
