import type { ComponentChildren } from 'preact';
import { type Items, itemsApi, type RestoredItems } from '../api/items.js';
import { Changes } from '../snapshot/changes.js';
import { rowName } from '../snapshot/row-values.js';
import { useQuery } from '../state/use-query.js';
import { DialogButton, FormDialog } from '../ui/dialog.js';
import { Loaded, NoticeList, Warnings } from '../ui/feedback.js';

interface RestoreItemsProps {
  /** The snapshot's. */
  id: string;
  /** What the user knows the items by. */
  name: string;
  items: Items;
}

function Report(report: RestoredItems) {
  return (
    <>
      <Warnings items={report.warnings} />
      <Changes {...report} />
      <NoticeList
        tone="info"
        title="It belongs to these rows, which are gone and come back with it"
        items={report.broughtAlong.map(rowName)}
      />
    </>
  );
}

function RestoreItemsDialog({
  id,
  name,
  items,
  onClose,
}: RestoreItemsProps & { onClose: () => void }) {
  const preview = useQuery(itemsApi.preview(id, items));
  const restore = async () => {
    const { warnings } = await itemsApi.restore(id, items);
    return [`Restored ${name}.`, ...warnings].join(' ');
  };
  return (
    <FormDialog
      title={`Restore ${name}?`}
      submit={{ disabled: !preview.data, children: 'Restore now' }}
      action={restore}
      onClose={onClose}
    >
      <p>Everything else stays as it is. The present state is saved first, so you can undo this.</p>
      <Loaded query={preview}>{(report) => <Report {...report} />}</Loaded>
    </FormDialog>
  );
}

export function RestoreItemsButton({
  children = 'Restore this',
  ...props
}: RestoreItemsProps & { children?: ComponentChildren }) {
  return (
    <DialogButton dialog={(close) => <RestoreItemsDialog {...props} onClose={close} />}>
      {children}
    </DialogButton>
  );
}
