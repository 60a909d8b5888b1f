import { useEffect, useRef } from 'preact/hooks';
import { api } from '../api/routes.js';
import type { Operation } from '../api/types.js';
import { Store, useStore } from './store.js';
import { pendingActions } from './use-action.js';
import { refresh, useQuery } from './use-query.js';

const [BUSY_POLL_MS, IDLE_POLL_MS] = [250, 3000];

/** Running and recent work, whoever started it. */
export const operations = new Store<Operation[]>([]);

/** Why the server is out of reach, while it is. */
export const lostContact = new Store<string | undefined>(undefined);

export const isRunning = ({ status }: Operation) => status === 'running';

/** Feeds `operations`, and refreshes the screen when one of them ends. */
export function useOperationsFeed(): void {
  const acting = useStore(pendingActions) > 0;
  const { data, error, code } = useQuery(
    api.operations(),
    (answer) => (acting || answer.operations.some(isRunning) ? BUSY_POLL_MS : IDLE_POLL_MS),
    [acting],
  );
  useEffect(() => {
    operations.value = error ? [] : (data?.operations ?? []);
    // A refusal with a code comes from a server that is there.
    lostContact.value = code ? undefined : error;
  }, [data, error]);

  // Losing or regaining the server counts too: no page may go on showing what it last heard.
  const news = error ?? (data && (data.operations.find((one) => !isRunning(one))?.id ?? 'none'));
  const heard = useRef(news);
  useEffect(() => {
    if (heard.current) refresh();
    heard.current = news;
  }, [news]);
}
