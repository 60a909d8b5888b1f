import type { FunctionComponent } from 'preact';
import { CoveragePage } from '../pages/coverage.js';
import { DocumentsPage } from '../pages/documents.js';
import { FindPage } from '../pages/find.js';
import { LogPage } from '../pages/log.js';
import { OffsitePage } from '../pages/off-site.js';
import { OverviewPage } from '../pages/overview.js';
import { PluginsPage } from '../pages/plugins.js';
import { SampleDataPage } from '../pages/sample-data.js';
import { SchedulesPage } from '../pages/schedules.js';
import { SetUpPage } from '../pages/set-up.js';
import { SnapshotsPage } from '../pages/snapshots.js';
import { TimelinePage } from '../pages/timeline.js';
import { UsagePage } from '../pages/usage.js';
import type { IconName } from '../ui/icon.js';

interface PageEntry {
  path: string;
  name: string;
  icon: IconName;
  /** `id` is the address's second segment. */
  View: FunctionComponent<{ id?: string }>;
}

/** By what people come to do. */
export const SECTIONS: { title?: string; pages: PageEntry[] }[] = [
  { pages: [{ path: '', name: 'Overview', icon: 'shield', View: OverviewPage }] },
  {
    title: 'Get back',
    pages: [
      { path: 'find', name: 'Find a file', icon: 'search', View: FindPage },
      { path: 'snapshots', name: 'Snapshots', icon: 'layers', View: SnapshotsPage },
      { path: 'timeline', name: 'Timeline', icon: 'history', View: TimelinePage },
    ],
  },
  {
    title: 'Protect',
    pages: [
      { path: 'set-up', name: 'Set-up and alerts', icon: 'check', View: SetUpPage },
      { path: 'schedules', name: 'Schedules', icon: 'clock', View: SchedulesPage },
      { path: 'off-site', name: 'Off-site', icon: 'cloud', View: OffsitePage },
      { path: 'saved', name: 'What is saved', icon: 'folder', View: CoveragePage },
    ],
  },
  {
    title: 'In the Cell',
    pages: [
      { path: 'documents', name: 'Documents', icon: 'file', View: DocumentsPage },
      { path: 'log', name: 'Live log', icon: 'pulse', View: LogPage },
      { path: 'usage', name: 'Usage', icon: 'bars', View: UsagePage },
      { path: 'plugins', name: 'Plugins', icon: 'plug', View: PluginsPage },
      { path: 'sample-data', name: 'Sample data', icon: 'flask', View: SampleDataPage },
    ],
  },
];

export const PAGES = SECTIONS.flatMap(({ pages }) => pages);
