import { api } from '../api/routes.js';
import { RestoreItemsButton } from '../restore/restore-items.js';
import { ActionButton } from '../ui/button.js';
import { Icon } from '../ui/icon.js';

export const versionsLink = (path: string) => `#/find/${encodeURIComponent(path)}`;

interface FileButtonsProps {
  /** The snapshot's. */
  id: string;
  file: { path: string; originalName: string | null; documentId: string | null };
  isLink?: boolean;
  withVersions?: boolean;
}

/** What can be done with a file in a snapshot. */
export function FileButtons({ id, file, isLink, withVersions }: FileButtonsProps) {
  const { path, originalName, documentId } = file;
  // A document's file comes back with its row, so that it can be found again.
  const items = documentId ? { documents: [documentId] } : { paths: [path] };
  const versions = `Versions of ${path}`;
  return (
    <>
      {!isLink && withVersions && (
        <a class="button quiet" href={versionsLink(path)} aria-label={versions} title={versions}>
          <Icon name="history" />
        </a>
      )}
      {!isLink && (
        <ActionButton
          kind="quiet"
          icon="download"
          label={`Download ${path}`}
          action={() => api.snapshots.downloadFile(id, path)}
        />
      )}
      <RestoreItemsButton id={id} name={originalName ?? path} items={items} />
    </>
  );
}
