import { useEffect, useRef } from 'preact/hooks';
import { useOperationsFeed } from '../state/operations.js';
import { route } from '../state/route.js';
import { session } from '../state/session.js';
import { useStore } from '../state/store.js';
import { Empty } from '../ui/feedback.js';
import { Page } from '../ui/layout.js';
import { Navigation } from './navigation.js';
import { PAGES } from './pages.js';
import { TokenPrompt } from './token-prompt.js';
import { Tray } from './tray.js';

function NotFoundPage() {
  return (
    <Page title="No such page">
      <Empty icon="search" title="Nothing is at this address">
        <a href="#/">Go to the overview</a>
      </Empty>
    </Page>
  );
}

function Console() {
  useOperationsFeed();
  const segments = useStore(route);
  const [path = '', id] = segments;
  const View = PAGES.find((page) => page.path === path)?.View ?? NotFoundPage;

  // As after a page load, the keyboard and the screen reader go on from the top of the new page.
  const main = useRef<HTMLElement>(null);
  const first = useRef(segments);
  useEffect(() => {
    if (segments === first.current) return;
    main.current?.focus({ preventScroll: true });
    scrollTo(0, 0);
  }, [segments]);

  return (
    <div class="shell">
      <Navigation current={path} />
      <main ref={main} class="stack" tabIndex={-1}>
        <View key={id} id={id} />
      </main>
      <Tray />
    </div>
  );
}

export function App() {
  const { locked } = useStore(session);
  return locked ? <TokenPrompt refused={locked.refused} /> : <Console />;
}
