import { api } from '../api/routes.js';
import type { Plugin } from '../api/types.js';
import { formatCount } from '../format.js';
import { useQuery } from '../state/use-query.js';
import { ActionButton } from '../ui/button.js';
import { Badge, Empty, Loaded, Notice, NoticeList, ShortList } from '../ui/feedback.js';
import { Card, Page } from '../ui/layout.js';

const ITEM_KINDS = ['profile', 'blueprint', 'table', 'schedule'] as const;

function PluginCard(plugin: Plugin) {
  const { id, manifest, status, error, warnings } = plugin;
  const loaded = status === 'loaded';
  const items = ITEM_KINDS.map((kind) => ({ kind, ids: plugin[`${kind}s`] })).filter(
    ({ ids }) => ids.length > 0,
  );
  return (
    <Card
      title={manifest.name ?? id}
      note={loaded && `${id} ${manifest.version} · ${manifest.kind}`}
      actions={<Badge tone={loaded ? 'good' : 'bad'}>{status}</Badge>}
    >
      {manifest.description && <p>{manifest.description}</p>}
      {error && <Notice tone="bad">{error}</Notice>}
      <NoticeList tone="warn" title="Skipped items" items={warnings} />
      {items.length > 0 && (
        <details>
          <summary>
            {items.map(({ kind, ids }) => formatCount(ids.length, kind)).join(', ')}
          </summary>
          <ShortList
            items={items.flatMap(({ kind, ids }) => ids.map((item) => `${kind} ${item}`))}
          />
        </details>
      )}
    </Card>
  );
}

async function reload(): Promise<string> {
  const { loaded, disabled } = await api.plugins.reload();
  return `Reloaded: ${loaded.length} loaded, ${disabled.length} disabled.`;
}

export function PluginsPage() {
  return (
    <Page
      title="Plugins"
      note="What is in the Cell’s plugins folder. Loading a plugin runs none of its code."
      actions={<ActionButton action={reload}>Reload</ActionButton>}
    >
      <Loaded query={useQuery(api.plugins.list())}>
        {({ plugins }) =>
          plugins.length === 0 ? (
            <div class="card">
              <Empty icon="plug" title="No plugins">
                Put one in the plugins folder and reload, or start one with{' '}
                <code>relay-ops plugins scaffold</code>.
              </Empty>
            </div>
          ) : (
            <div class="columns">
              {plugins.map((plugin) => (
                <PluginCard key={plugin.rootDir} {...plugin} />
              ))}
            </div>
          )
        }
      </Loaded>
    </Page>
  );
}
