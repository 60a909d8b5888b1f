import { z } from 'zod';
import type { StateStore } from '../../engine/catalogue/state-store.js';
import { CodedError, messageOf } from '../../engine/errors.js';
import type { AppConfig } from '../../platform/config/app-config.js';
import { ALERT_FORMATS, type AlertFormat, httpUrl } from '../../platform/config/environment.js';
import { badSetting } from '../../platform/config/load-config.js';
import { testAlert } from './alert.js';
import { call } from './call.js';
import { formatOfAddress, render } from './formats.js';

const KEY = 'alerts.address';
const storedSchema = z.object({ url: httpUrl, format: z.enum(ALERT_FORMATS).optional() });

export interface Receiver {
  url: string;
  format: AlertFormat;
}

export interface AlertTest {
  delivered: true;
  format: AlertFormat;
}

/**
 * Where alerts go: to `RELAY_ALERT_URL`, or else to the stored address. That is a secret, so it is
 * kept with this host's state, and not with the settings that every snapshot and export shows.
 */
export class AlertChannel {
  constructor(
    private readonly config: Pick<AppConfig, 'alerts' | 'cellId'>,
    private readonly state: StateStore,
  ) {}

  receiver(): Receiver | undefined {
    const { alertUrl, format } = this.config.alerts;
    const chosen: z.infer<typeof storedSchema> | undefined = alertUrl
      ? { url: alertUrl }
      : this.state.get(KEY, storedSchema);
    return (
      chosen && { url: chosen.url, format: format ?? chosen.format ?? formatOfAddress(chosen.url) }
    );
  }

  /** A running server uses it within a second. */
  async store(url: string, format?: AlertFormat): Promise<void> {
    const { data } = storedSchema.safeParse({ url, format });
    if (!data) throw badSetting('The alert address must be an http or https address');
    await this.state.set(KEY, data);
  }

  forget(): Promise<void> {
    return this.state.remove(KEY);
  }

  /** Sends one alert, once, and says why if it does not arrive. */
  async test(): Promise<AlertTest> {
    const receiver = this.receiver();
    if (!receiver) {
      throw new CodedError('invalid', 'ALERTS_NOT_SET_UP', 'No alert address is set', {
        detail: 'Run "relay-ops alert set URL", or set RELAY_ALERT_URL.',
      });
    }
    const { url, format } = receiver;
    await call(url, render(testAlert(this.config.cellId), format)).catch((error: unknown) => {
      throw new CodedError('failed', 'ALERT_NOT_DELIVERED', 'The test alert was not delivered', {
        detail: `${messageOf(error)}. It was sent in the format ${format}.`,
      });
    });
    return { delivered: true, format };
  }
}
