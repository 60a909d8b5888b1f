import { useState } from 'preact/hooks';
import { api } from '../api/routes.js';
import type { Snapshot } from '../api/types.js';
import { formatExactTime } from '../format.js';
import { useQuery } from '../state/use-query.js';
import type { ButtonLook } from '../ui/button.js';
import { DialogButton, FormDialog } from '../ui/dialog.js';
import { Loaded, Notice } from '../ui/feedback.js';
import { RelativeTime } from '../ui/time.js';
import { Differences, LIVE } from './differences.js';
import { isRestorable } from './labels.js';

const UNDO_OFFERED_MS = 24 * 3_600_000;

function RestoreDialog({ snapshot, onClose }: { snapshot: Snapshot; onClose: () => void }) {
  // What the user is asked about must not change under them when a newer undo point appears.
  const [{ id, label, createdAt }] = useState(snapshot);
  const preview = useQuery(api.snapshots.diff(id, LIVE));
  const restore = async () => {
    const { warnings = [] } = await api.snapshots.restore(id);
    return [`Restored “${label}”. It is live now.`, ...warnings].join(' ');
  };
  // A preview that fails does not bar the way: damaged live data is a reason to restore.
  const waiting = !preview.data && !preview.error;
  return (
    <FormDialog
      title={`Restore “${label}”?`}
      submit={{ kind: 'danger', disabled: waiting, children: 'Restore now' }}
      action={restore}
      onClose={onClose}
    >
      <p>
        The database and the files go back to <strong>{formatExactTime(createdAt)}</strong>. The
        present state is saved first, so you can undo this.
      </p>
      <Loaded query={preview}>{(diff) => <Differences {...diff} against={LIVE} />}</Loaded>
    </FormDialog>
  );
}

export function RestoreButton({ snapshot, ...look }: ButtonLook & { snapshot: Snapshot }) {
  return (
    <DialogButton
      disabled={!isRestorable(snapshot)}
      dialog={(close) => <RestoreDialog snapshot={snapshot} onClose={close} />}
      {...look}
    />
  );
}

/** Read from the list, so that it outlasts a reload and covers a restore from the command line. */
export function UndoOffer({ snapshots }: { snapshots: Snapshot[] }) {
  const undoPoint = snapshots.find((one) => one.safetyFor !== null && isRestorable(one));
  if (!undoPoint || Date.now() - Date.parse(undoPoint.createdAt) > UNDO_OFFERED_MS) return null;
  const restored = snapshots.find(({ id }) => id === undoPoint.safetyFor);
  return (
    <Notice
      tone="info"
      action={
        <RestoreButton icon="undo" snapshot={undoPoint}>
          Undo restore
        </RestoreButton>
      }
    >
      The state before the restore{restored && ` of “${restored.label}”`} was saved{' '}
      <RelativeTime at={undoPoint.createdAt} />.
    </Notice>
  );
}
