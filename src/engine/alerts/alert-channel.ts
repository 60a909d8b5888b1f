import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { z } from 'zod';
import { CodedError, ignoring, messageOf } from '../base/errors.js';
import { makeDirectory, syncPath, writeJsonDurably } from '../base/io/durable.js';
import { readJsonIfValid } from '../base/io/json-file.js';
import { MonitoringWatch } from './monitoring-watch.js';
import type { StateStore } from '../store/state-store.js';
import type { CellLayout } from '../base/cell-layout.js';
import { ALERT_FORMATS, type AlertFormat, type AlertSetup, httpUrl } from '../policy/alerting.js';
import { formatOfAddress, render, testAlert } from './alert.js';
import { call } from './call.js';

const KEY = 'alerts.address';
const storedSchema = z.object({ url: httpUrl, format: z.enum(ALERT_FORMATS).optional() });

export interface AlertOptions {
  cell: CellLayout;
  cellId: string;
  alerts: AlertSetup;
  /** Strangers can write the Cell, so no address is taken from it. */
  untrusted?: boolean;
}

const badSetting = (message: string) => new CodedError('invalid', 'SETTING_INVALID', message);

export interface Receiver {
  url: string;
  format: AlertFormat;
}

export interface AlertTest {
  delivered: true;
  format: AlertFormat;
}

type Stored = z.infer<typeof storedSchema>;

/**
 * Where alerts go: to `RELAY_ALERT_URL`, or else to the stored address. That is a secret, so it is
 * kept with this host's state, and not with the settings that travel in snapshots. It is kept in
 * `relay-ops.db` and in a file, since the loss of either is something to be alerted of.
 */
export class AlertChannel {
  private readonly file: string;
  private readonly watch: MonitoringWatch;

  constructor(
    private readonly config: AlertOptions,
    private readonly state: StateStore,
  ) {
    this.file = join(config.cell.state, 'alert-address.json');
    this.watch = new MonitoringWatch(config.cell, state);
  }

  async receiver(): Promise<Receiver | undefined> {
    const { alertUrl, format } = this.config.alerts;
    if (!alertUrl && this.config.untrusted) return undefined;
    const chosen: Stored | undefined = alertUrl
      ? { url: alertUrl }
      : ((await this.inFile()) ?? this.inDatabase());
    return (
      chosen && { url: chosen.url, format: format ?? chosen.format ?? formatOfAddress(chosen.url) }
    );
  }

  /** A running server uses it within a second. */
  async store(url: string, format?: AlertFormat): Promise<void> {
    if (this.config.untrusted) throw badSetting('This Cell’s alerts go only to RELAY_ALERT_URL');
    const { data } = storedSchema.safeParse({ url, format });
    if (!data) throw badSetting('The alert address must be an http or https address');
    await makeDirectory(this.config.cell.state, 0o700);
    await writeJsonDurably(this.file, data);
    await this.state.set(KEY, data);
    await this.dropOutdatedFailure();
  }

  async forget(): Promise<void> {
    await this.state.remove(KEY);
    await rm(this.file, { force: true });
    await syncPath(this.config.cell.state).catch(ignoring('ENOENT'));
    await this.dropOutdatedFailure();
  }

  /** Writes the stored address again where one of its two copies is lacking. */
  async repair(): Promise<void> {
    const copies = [await this.inFile(), this.inDatabase()];
    const stored = copies.find(Boolean);
    if (stored && copies.includes(undefined)) await this.store(stored.url, stored.format);
  }

  async dropOutdatedFailure(): Promise<void> {
    await this.watch.noteAddress((await this.receiver())?.url);
  }

  /** For the verdict. `cause` is undefined if the alert arrived. */
  noteDelivery({ url }: Receiver, cause?: string): Promise<void> {
    return this.watch.noteDelivery(url, cause);
  }

  /** Sends one alert, once, and says why if it does not arrive. */
  async test(): Promise<AlertTest> {
    const receiver = await this.receiver();
    if (!receiver) {
      throw new CodedError('invalid', 'ALERTS_NOT_SET_UP', 'No alert address is set', {
        detail: 'Set RELAY_ALERT_URL, or run: relay-ops alert set URL',
      });
    }
    const { url, format } = receiver;
    const message = render(testAlert(this.config.cellId), format, url);
    const cause = await call(url, message).then(() => undefined, messageOf);
    await this.noteDelivery(receiver, cause);
    if (cause === undefined) return { delivered: true, format };
    throw new CodedError('failed', 'ALERT_NOT_DELIVERED', 'The test alert was not delivered', {
      detail: `${cause}. It was sent in the format ${format}.`,
    });
  }

  private inFile(): Promise<Stored | undefined> {
    return readJsonIfValid(this.file, storedSchema);
  }

  private inDatabase(): Stored | undefined {
    return this.state.get(KEY, storedSchema);
  }
}
