import { read, send } from './client.js';

export interface AlertSetup {
  configured: boolean;
}

export const alertsApi = {
  setup: () => read<AlertSetup>('alerts'),
  test: () => send('POST', 'alerts/test'),
};
