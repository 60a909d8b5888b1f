import type { CellLayout } from '../../engine/cell-layout.js';
import type { RuntimeId } from '../runtimes.js';
import type { AlertFormat } from './environment.js';

export type Environment = Readonly<Record<string, string | undefined>>;

/** The settings of this process, parsed once by `loadConfig`. Also their injection token. */
export abstract class AppConfig {
  /** A `command` opens the Cell for one job: it runs no schedule and no start-up work. */
  abstract readonly role: 'server' | 'command';
  abstract readonly cell: CellLayout;
  /** As configured. It may be invalid, which readiness reports. */
  abstract readonly cellId: string;
  abstract readonly production: boolean;
  /** Whether seed and clear are open. */
  abstract readonly dataOperationsAllowed: boolean;
  abstract readonly http: {
    host: string;
    port: number;
    token?: string;
    /** Made anew for each run, and left in the Cell for the command line to find. */
    commandToken: string;
    allowedHosts: readonly string[];
    /** How long a client may send or take nothing, while it is its turn. */
    stallMs: number;
  };
  abstract readonly log: { level: string; pretty: boolean };
  abstract readonly snapshots: {
    verifyInterval: string;
    /** `cell.database` is an empty stand-in, because the Cell's own is damaged. */
    rescue: boolean;
  };
  abstract readonly recovery: {
    destination?: string;
    keyFile?: string;
    relayCompatible: boolean;
    s3PathStyle?: boolean;
  };
  abstract readonly vault: { destination?: string; recipients: string[] };
  abstract readonly alerts: { alertUrl?: string; format?: AlertFormat; heartbeatUrl?: string };
  abstract readonly telemetry: {
    launchDirectory: string;
    runtime?: RuntimeId;
    /** The names of the variables that are set: a runtime counts as configured by their presence. */
    variablesSet: ReadonlySet<string>;
  };
}
