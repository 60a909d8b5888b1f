import type { CellLayout } from '../../engine/base/cell-layout.js';
import type { Clock } from '../../engine/base/clock.js';
import type { RuntimeId } from '../runtimes.js';
import type { AlertSetup } from '../../engine/policy/alerting.js';

export type Environment = Readonly<Record<string, string | undefined>>;

/** `loadConfig` parses these settings once. The abstract class is also their injection token. */
export abstract class AppConfig {
  /** A `command` opens the Cell for one job: it runs no schedule and no start-up work. */
  abstract readonly role: 'server' | 'command';
  abstract readonly cell: CellLayout;
  /** The id is not validated here, because readiness must be able to report an invalid one. */
  abstract readonly cellId: string;
  /** Without it, the system's clock is used. */
  abstract readonly clock?: Clock;
  /** Strangers can write the Cell, so no destination and no alert address is taken from it. */
  abstract readonly untrusted?: boolean;
  abstract readonly production: boolean;
  /** Seed and clear are refused unless this is true. */
  abstract readonly dataOperationsAllowed: boolean;
  abstract readonly http: {
    host: string;
    port: number;
    token?: string;
    /** Each run makes a new token, and leaves it in the Cell for the command line to find. */
    commandToken: string;
    allowedHosts: readonly string[];
    /**
     * A client that owes data, or has some waiting, is disconnected after this long without
     * progress.
     */
    stallMs: number;
  };
  abstract readonly log: { level: string; pretty: boolean };
  abstract readonly snapshots: {
    verifyInterval: string;
    /**
     * In rescue mode `cell.database` is an empty placeholder, because the Cell's own is damaged.
     */
    rescue: boolean;
  };
  abstract readonly recovery: {
    destination?: string;
    keyFile?: string;
    relayCompatible: boolean;
    s3PathStyle?: boolean;
  };
  abstract readonly vault: { destination?: string; recipients: string[]; isOnlyOne?: boolean };
  abstract readonly alerts: AlertSetup;
  abstract readonly telemetry: {
    launchDirectory: string;
    runtime?: RuntimeId;
    /** Only the names are kept, since a variable's presence makes a runtime count as configured. */
    variablesSet: ReadonlySet<string>;
  };
}
