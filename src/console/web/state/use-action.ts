import { useState } from 'preact/hooks';
import { messageOf } from '../format.js';
import { Store } from './store.js';
import { announce } from './toasts.js';
import { refresh } from './use-query.js';

/** Does something on the server. A string that it resolves with is announced. */
export type Action = () => unknown;

export const pendingActions = new Store(0);

/** Runs one action at a time, then brings the screen up to date. */
export function useAction(onError = (message: string) => announce('bad', message)) {
  const [busy, setBusy] = useState(false);

  async function perform(action: Action): Promise<void> {
    setBusy(true);
    pendingActions.value++;
    try {
      const outcome = await action();
      if (typeof outcome === 'string') announce('good', outcome);
    } catch (error) {
      onError(messageOf(error));
    } finally {
      setBusy(false);
      pendingActions.value--;
      refresh();
    }
  }

  const run = (action: Action) => {
    if (!busy) void perform(action);
  };
  return { busy, run };
}
