import type { JobStatus } from '../policy/jobs.js';
import type { Verdict } from '../policy/verdict.js';
import type { Status } from '../protection.js';
import type { AlertFormat } from '../policy/alerting.js';
import type { Message } from './call.js';

/** As the format `json` sends it. The other formats send only its text. */
export interface Alert {
  event: 'failed' | 'overdue' | 'resolved' | 'verdict' | 'test';
  job: string | null;
  cellId: string;
  at: Date;
  lastSuccessAt: Date | null;
  error: string | null;
  text: string;
  verdict?: Verdict;
  /** Null if the record of it was lost. */
  previousVerdict?: Verdict | null;
  reasons?: Status['reasons'];
}

function alert(event: Alert['event'], cellId: string, news: string): Alert {
  const text = `relay-ops (${cellId}): ${news}`;
  return { event, job: null, cellId, at: new Date(), lastSuccessAt: null, error: null, text };
}

type Judged = Pick<Status, 'verdict' | 'reasons'> & { previousVerdict: Verdict | null };

/** It begins or ends an incident, so it carries the verdict too, where that can be read. */
export function jobAlert(
  cellId: string,
  job: Pick<JobStatus, 'name'> & Partial<JobStatus>,
  judged?: Judged,
): Alert {
  const { name, enabled, overdue, lastSuccessAt = null } = job;
  const failure = enabled ? job.failure : undefined;
  const [event, news]: [Alert['event'], string] = failure
    ? ['failed', `failed: ${failure.message}`]
    : overdue
      ? ['overdue', 'is overdue']
      : ['resolved', enabled ? 'works again' : 'was switched off'];
  const isChange = judged && judged.verdict !== judged.previousVerdict;
  const change = isChange ? `\nThe Cell is now ${judged.verdict.replace('_', ' ')}.` : '';
  return {
    ...alert(event, cellId, `the scheduled ${name} ${news}${change}`),
    job: name,
    lastSuccessAt,
    error: failure?.message ?? null,
    ...judged,
  };
}

export function verdictAlert(
  cellId: string,
  { verdict, reasons, lastSuccess }: Pick<Status, 'verdict' | 'reasons' | 'lastSuccess'>,
  previousVerdict: Verdict | null,
): Alert {
  const why = reasons.map(({ message }) => message).join('\n');
  const state = `${verdict === previousVerdict ? 'still' : 'now'} ${verdict.replace('_', ' ')}`;
  return {
    ...alert('verdict', cellId, `the Cell is ${state}. ${why}`.trim()),
    lastSuccessAt: lastSuccess?.at ?? null,
    error: why || null,
    verdict,
    previousVerdict,
    reasons,
  };
}

export const testAlert = (cellId: string): Alert =>
  alert('test', cellId, 'this is a test. Alerts will arrive here.');

/** Within Discord's 2,000 characters and ntfy's 4,096 bytes. */
const MAX_CHAT_LENGTH = 1000;

const HOSTS: [RegExp, AlertFormat][] = [
  [/^hooks\.slack(-gov)?\.com$/, 'slack'],
  [/(^|\.)discord(app)?\.com$/, 'discord'],
  [/\.(webhook\.office|logic\.azure|api\.powerplatform)\.com$/, 'teams'],
  [/^ntfy\./, 'ntfy'],
];

export function formatOfAddress(address: string): AlertFormat {
  const { hostname, pathname } = new URL(address);
  const format = HOSTS.find(([host]) => host.test(hostname))?.[1] ?? 'json';
  // Discord's door for programs that speak Slack's format.
  return format === 'discord' && pathname.endsWith('/slack') ? 'slack' : format;
}

/**
 * An error can quote a file's name, which anyone who uploads may choose. A space of no width takes
 * the meaning out of `@everyone`, `<!channel>`, `<at>` and `[text](link)`, and leaves how they look.
 */
const defused = (text: string) => text.replace(/[@<]|\](?=\()/g, '$&\u200B');

const json = (body: object): Message => ({
  headers: { 'Content-Type': 'application/json' },
  body: JSON.stringify(body),
});

const CHATS: Record<Exclude<AlertFormat, 'json'>, (text: string, alert: Alert) => Message> = {
  slack: (text) =>
    json({
      text: text.replaceAll('&', '&amp;').replaceAll('<', '&lt;').replaceAll('>', '&gt;'),
      mrkdwn: false,
    }),
  discord: (content) => json({ content, allowed_mentions: { parse: [] } }),
  teams: (text) =>
    json({
      type: 'message',
      attachments: [
        {
          contentType: 'application/vnd.microsoft.card.adaptive',
          content: {
            type: 'AdaptiveCard',
            version: '1.2',
            body: [{ type: 'TextBlock', text, wrap: true }],
          },
        },
      ],
    }),
  ntfy: (body, { event, error }) => ({
    headers: {
      'Content-Type': 'text/plain; charset=utf-8',
      Title: 'relay-ops',
      Priority: error || event === 'overdue' ? 'high' : 'default',
    },
    body,
  }),
};

/** Slack takes the format `json` too, so the address has a say in how its answer is read. */
export function render(alert: Alert, format: AlertFormat, address?: string): Message {
  const text = defused(alert.text);
  const message =
    format === 'json'
      ? json({ ...alert, text })
      : CHATS[format](Array.from(text).slice(0, MAX_CHAT_LENGTH).join(''), alert);
  const isChat =
    format !== 'json' || (address !== undefined && formatOfAddress(address) !== 'json');
  return { ...message, isChat };
}
