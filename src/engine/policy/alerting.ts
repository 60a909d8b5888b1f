import { z } from 'zod';
import { shellWord } from './command-text.js';
import { type Assessment, type Reason, toReasons } from './reasons.js';
import type { Verdict } from './verdict.js';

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

/** What the receiver of alerts has been told of the verdict. Earlier releases stored no reasons. */
export interface ToldVerdict {
  verdict?: Verdict;
  reasons?: string[];
}

/** The job behind each of these has an alert of its own. */
const OF_A_JOB = /^(OVERDUE|\w+_FAILED)$/;

/** The codes to remember. A failed delivery is never among them, so it is tried until one arrives. */
export function codesToRemember(reasons: Reason[]): string[] {
  return reasons.map(({ code }) => code).filter((code) => code !== 'ALERT_NOT_DELIVERED');
}

/**
 * A change of the verdict is news, and so is a further reason, which a standing one must not hide.
 * A first verdict is none, unless it is the first because the record of the earlier ones was lost.
 */
export function isNews(told: ToldVerdict, now: { verdict: Verdict; reasons: Reason[] }): boolean {
  const codes = now.reasons.map(({ code }) => code);
  if (told.verdict === undefined) return codes.includes('CATALOGUE_DAMAGED');
  const known = told.reasons ?? codesToRemember(now.reasons);
  return (
    told.verdict !== now.verdict ||
    codes.some((code) => !known.includes(code) && !OF_A_JOB.test(code))
  );
}

/** In the state: what the receiver of the alerts was last told. */
export const ALERTS_TOLD = 'alerts.told';
