import type { FunctionComponent } from 'preact';
import { useEffect, useRef } from 'preact/hooks';
import { CoveragePage } from '../pages/coverage.js';
import { DocumentsPage } from '../pages/documents.js';
import { FindPage } from '../pages/find.js';
import { LogPage } from '../pages/log.js';
import { OffsitePage } from '../pages/off-site.js';
import { OverviewPage } from '../pages/overview.js';
import { PluginsPage } from '../pages/plugins.js';
import { SampleDataPage } from '../pages/sample-data.js';
import { SchedulesPage } from '../pages/schedules.js';
import { SnapshotsPage } from '../pages/snapshots.js';
import { TimelinePage } from '../pages/timeline.js';
import { UsagePage } from '../pages/usage.js';
import { useOperationsFeed } from '../state/operations.js';
import { route } from '../state/route.js';
import { lock, session } from '../state/session.js';
import { useStore } from '../state/store.js';
import { Button } from '../ui/button.js';
import { Empty } from '../ui/feedback.js';
import { Icon, type IconName } from '../ui/icon.js';
import { Page } from '../ui/layout.js';
import { Brand } from './brand.js';
import { TokenPrompt } from './token-prompt.js';
import { Tray } from './tray.js';

const PAGES: {
  path: string;
  name: string;
  icon: IconName;
  View: FunctionComponent<{ id?: string }>;
}[] = [
  { path: '', name: 'Overview', icon: 'shield', View: OverviewPage },
  { path: 'snapshots', name: 'Snapshots', icon: 'layers', View: SnapshotsPage },
  { path: 'find', name: 'Get back', icon: 'search', View: FindPage },
  { path: 'timeline', name: 'Timeline', icon: 'history', View: TimelinePage },
  { path: 'off-site', name: 'Off-site', icon: 'cloud', View: OffsitePage },
  { path: 'schedules', name: 'Schedules', icon: 'clock', View: SchedulesPage },
  { path: 'saved', name: 'What is saved', icon: 'folder', View: CoveragePage },
  { path: 'documents', name: 'Documents', icon: 'file', View: DocumentsPage },
  { path: 'log', name: 'Live log', icon: 'pulse', View: LogPage },
  { path: 'usage', name: 'Usage', icon: 'bars', View: UsagePage },
  { path: 'plugins', name: 'Plugins', icon: 'plug', View: PluginsPage },
  { path: 'sample-data', name: 'Sample data', icon: 'flask', View: SampleDataPage },
];

function NotFoundPage() {
  return (
    <Page title="No such page">
      <Empty icon="search" title="Nothing is at this address">
        <a href="#/">Go to the overview</a>
      </Empty>
    </Page>
  );
}

function Navigation({ current }: { current: string }) {
  return (
    <header class="sidebar">
      <Brand />
      <nav aria-label="Main">
        {PAGES.map(({ path, name, icon }) => (
          <a href={`#/${path}`} aria-current={path === current ? 'page' : undefined}>
            <Icon name={icon} />
            {name}
          </a>
        ))}
      </nav>
      <div class="actions">
        <a href="docs">API reference</a>
        {session.value.token && <Button onClick={lock}>Lock</Button>}
      </div>
    </header>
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
