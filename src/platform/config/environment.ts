import { z } from 'zod';
import { RUNTIME_IDS } from '../runtimes.js';
import { ALERT_FORMATS, httpUrl } from '../../engine/policy/alerting.js';
import { INTERVAL_RULE, parseInterval } from '../../engine/policy/interval.js';

const text = z.string().trim().min(1).optional();
const list = z
  .string()
  .default('')
  .transform((items) => items.split(/[\s,;]+/).filter(Boolean));
const flag = z.stringbool({ error: 'must be true or false' });

const oneOf = <const Word extends string>(words: readonly Word[]) =>
  z
    .string()
    .trim()
    .toLowerCase()
    .pipe(z.enum(words, `must be one of ${words.join(', ')}`));

function wholeNumber(least: number, most: number) {
  const rule = `must be a whole number from ${least} to ${most}`;
  return z.coerce.number(rule).int(rule).min(least, rule).max(most, rule);
}

/** This lists every variable that configures the program. An empty value counts as unset. */
export const environmentSchema = z.object({
  NODE_ENV: z.string().default('production'),
  PORT: wholeNumber(0, 65535).default(3000),
  RELAY_DATA_DIR: text,
  RELAY_HOST: z.string().trim().default('127.0.0.1'),
  RELAY_API_TOKEN: z
    .string()
    .trim()
    .regex(/^[\x21-\x7e]+$/, 'must be printable ASCII without spaces')
    .optional(),
  RELAY_ALLOWED_HOSTS: list,
  RELAY_STALL_SECONDS: wholeNumber(1, 86_400).default(60),
  RELAY_STAGING: z.string().optional(),
  RELAY_LOG_LEVEL: oneOf(['debug', 'info', 'warn', 'error', 'silent']).default('info'),
  RELAY_LOG_FORMAT: oneOf(['json', 'pretty']).optional(),
  RELAY_VERIFY_INTERVAL: z.string().refine(parseInterval, `must be ${INTERVAL_RULE}`).default('1h'),
  RELAY_RECOVERY_DESTINATION: text,
  RELAY_RECOVERY_KEY_FILE: text,
  RELAY_RECOVERY_COMPATIBLE: flag.default(false),
  RELAY_RECOVERY_S3_PATH_STYLE: flag.optional(),
  RELAY_VAULT_DESTINATION: text,
  RELAY_VAULT_RECIPIENTS: list,
  RELAY_CELL_UNTRUSTED: flag.default(false),
  RELAY_ALERT_URL: httpUrl.optional(),
  RELAY_ALERT_FORMAT: oneOf(ALERT_FORMATS).optional(),
  RELAY_HEARTBEAT_URL: httpUrl.optional(),
  RELAY_LAUNCH_CWD: text,
  RELAY_RUNTIME: oneOf(RUNTIME_IDS).optional(),
});
