import { download, read, request, send, sendFile, withDeadline, withQuery } from './client.js';
import type * as Api from './types.js';

type Search = { search: string; offset: number; limit: number };

const segment = encodeURIComponent;
const snapshot = (id: string) => `snapshots/${segment(id)}`;

export const api = {
  status: () => withDeadline(15, read<Api.Status>('snapshots/status')),
  operations: () => withDeadline(6, read<{ operations: Api.Operation[] }>('operations')),
  telemetry: () => read<Api.Telemetry>('telemetry'),

  seed: () => send<Api.SeedResult>('POST', 'data/seed'),
  clear: () => send<Api.ClearResult>('POST', 'data/clear'),

  snapshots: {
    list: () => read<Api.SnapshotList>('snapshots'),
    create: (label?: string) => send<Api.Snapshot>('POST', 'snapshots', { label }),
    update: (id: string, changes: { label?: string; pinned?: boolean }) =>
      send('PATCH', snapshot(id), changes),
    delete: (id: string) => send('DELETE', snapshot(id)),
    verify: (id: string) => send<Api.Verification>('POST', `${snapshot(id)}/verify`),
    restore: (id: string) => send<Api.RestoreResult>('POST', `${snapshot(id)}/restore`),
    diff: (id: string, against: string) =>
      read<Api.SnapshotDiff>(withQuery(`${snapshot(id)}/diff`, { against })),
    files: (id: string, search: Search) =>
      read<Api.SnapshotFiles>(withQuery(`${snapshot(id)}/files`, search)),
    downloadFile: (id: string, path: string) => download(`${snapshot(id)}/files/${segment(path)}`),
    download: (id: string) => download(`${snapshot(id)}/archive`),
    import: (file: File) => sendFile<Api.Snapshot>('snapshots/import', file),
    settings: () => read<Api.BackupSettings>('snapshots/settings'),
    saveSettings: (settings: object) => send('PUT', 'snapshots/settings', settings),
    retention: (rules: Api.Settings) =>
      read<Api.RetentionPlan>(withQuery('snapshots/retention', rules)),
  },

  recovery: {
    status: () => read<Api.RecoveryStatus>('recovery'),
    bundles: () => read<{ bundles: Api.Bundle[] }>('recovery/bundles'),
    create: () => send<Api.BundleOutcome>('POST', 'recovery'),
    verify: (bundleFile: string) => send('POST', 'recovery/verify', { bundleFile }),
    drill: (bundleFile: string) =>
      send<Api.BundleOutcome>('POST', 'recovery/drill', { bundleFile }),
    settings: () => read<Api.RecoverySettings>('recovery/settings'),
    saveSettings: (settings: object) => send('PUT', 'recovery/settings', settings),
    retention: (rules: Api.Settings) =>
      read<Api.RetentionPlan>(withQuery('recovery/retention', rules)),
  },

  plugins: {
    list: () => read<{ plugins: Api.Plugin[] }>('plugins'),
    reload: () => send<Api.ReloadResult>('POST', 'plugins/reload'),
  },

  documents: {
    list: (search: Search) =>
      read(withQuery('documents', search), async (response) => ({
        documents: (await response.json()) as Api.ListedDocument[],
        total: Number(response.headers.get('X-Total-Count')),
      })),
    get: (id: string) => read<Api.FullDocument>(`documents/${segment(id)}`),
    upload: (file: File) => sendFile('uploads', file),
    download: (id: string) => download(`documents/${segment(id)}/file`),
    delete: (id: string) => request(`documents/${segment(id)}`, { method: 'DELETE' }),
  },
};
