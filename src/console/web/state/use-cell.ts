import { cellName } from '../../../engine/policy/command-text.js';
import { api } from '../api/routes.js';
import { useQuery } from './use-query.js';

/** A server keeps its Cell, so a page asks for it only once. */
let known: { name: string; dataDir: string } | undefined;

const CELL = {
  path: 'cell',
  load: async (signal?: AbortSignal) => {
    if (known) return known;
    const status = await api.status().load(signal);
    return (known = { name: cellName(status), dataDir: status.dataDir });
  },
};

/** The Cell that this server serves. It is undefined until the server has answered. */
export const useCell = () => useQuery(CELL).data ?? known;
