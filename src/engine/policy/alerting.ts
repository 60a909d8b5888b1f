import { z } from 'zod';
import { shellWord } from './command-text.js';
import { type Assessment, type Reason, toReasons } from './reasons.js';

export const ALERT_FORMATS = ['json', 'slack', 'discord', 'teams', 'ntfy'] as const;
export type AlertFormat = (typeof ALERT_FORMATS)[number];

export const httpUrl = z.url({ protocol: /^https?$/, error: 'must be an http or https address' });

/** What the variables say of alerts and the heartbeat. */
export interface AlertSetup {
  alertUrl?: string;
  format?: AlertFormat;
  heartbeatUrl?: string;
}

/** What could keep the operator from learning that the Cell is no longer protected. */
export interface MonitoringFacts {
  /** The paths of damaged copies of `relay-ops.db` that were set aside. */
  setAside: string[];
  /** Why the last alert did not arrive. */
  alertFailure?: string;
}

export function assessMonitoring({ setAside, alertFailure }: MonitoringFacts): Assessment {
  return {
    reasons: toReasons({
      CATALOGUE_DAMAGED:
        setAside.length > 0 &&
        `relay-ops.db was damaged, and has been rebuilt from the snapshots. Its API tokens are lost, and so are settings changed since the last snapshot. Check the schedules and vaults, make the tokens again, and then run: rm ${setAside.map(shellWord).join(' ')}`,
      ALERT_NOT_DELIVERED:
        alertFailure &&
        `An alert was not delivered (${alertFailure}). Check its address, and then run: relay-ops alert test`,
    }),
    advice: [],
  };
}

/** The one reason that is known while a damaged `relay-ops.db` is still open. */
export const UNREADABLE: Reason = {
  code: 'CATALOGUE_DAMAGED',
  message:
    'relay-ops.db is damaged, so backups may have stopped. Restart the server to rebuild it.',
};

/** In the state: what the receiver of the alerts was last told. */
export const ALERTS_TOLD = 'alerts.told';
