import { useState } from 'preact/hooks';
import { lock, session } from '../state/session.js';
import { Button } from '../ui/button.js';
import { Icon } from '../ui/icon.js';
import { Brand } from './brand.js';
import { SECTIONS } from './pages.js';

/** On a phone it is folded away behind a button. */
export function Navigation({ current }: { current: string }) {
  const [open, setOpen] = useState(false);
  return (
    <header class="sidebar">
      <Brand />
      <button type="button" class="button menu" aria-expanded={open} onClick={() => setOpen(!open)}>
        <Icon name={open ? 'close' : 'menu'} />
        Menu
      </button>
      <nav aria-label="Main">
        {SECTIONS.map(({ title, pages }) => (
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
      <div class="actions">
        <a href="docs">API reference</a>
        {session.value.token && <Button onClick={lock}>Lock</Button>}
      </div>
    </header>
  );
}
