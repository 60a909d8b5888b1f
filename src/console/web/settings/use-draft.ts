import { useState } from 'preact/hooks';
import type { Settings } from '../api/types.js';

export interface Draft {
  /** What the form shows. */
  values: Settings;
  /** All that may be sent: any other field may have been changed elsewhere since it was read. */
  changes: Settings;
  edit: (name: string, value: string) => void;
  markSaved: () => void;
}

/** The user's edits, laid over the server's latest answer. */
export function useDraft(stored: object): Draft {
  const [edits, setEdits] = useState<Settings>({});
  // Shown until the server has answered anew.
  const [saved, setSaved] = useState({ over: stored, changes: {} });
  const known: Settings = { ...stored, ...(saved.over === stored && saved.changes) };
  const changes = Object.fromEntries(
    Object.entries(edits).filter(([name, value]) => value !== known[name]),
  );
  return {
    values: { ...known, ...edits },
    changes,
    edit: (name, value) => setEdits((earlier) => ({ ...earlier, [name]: value })),
    markSaved() {
      setSaved({ over: stored, changes });
      setEdits({});
    },
  };
}
