import { parseDuration } from './duration.js';
import { INTERVAL_RULE, parseInterval } from './interval.js';

/** A kind of value. Settings are stored as text, and people type them as text. */
export interface SettingType<T> {
  kind: 'switch' | 'count' | 'interval' | 'text';
  /** It completes the sentence "The field must be …". */
  rule: string;
  /** Undefined unless the trimmed text keeps to the rule. */
  parse(text: string): T | undefined;
  /** What stored text that breaks the rule counts as, since Relay stores anything. By default, the fallback. */
  ifInvalid?(text: string): T;
}

export interface Setting<T = unknown> {
  /** It is stored, so it never changes. */
  key: string;
  fallback: T;
  /** Without a type, it is any text. */
  type?: SettingType<T>;
  /** For Swagger and the command's help. */
  description?: string;
  example?: T;
}

export type SettingsGroup = Record<string, Setting>;
export type Values<Group extends SettingsGroup> = {
  [Field in keyof Group]: Group[Field]['fallback'];
};
export type Changes<Group extends SettingsGroup> = Partial<Values<Group>>;
export type Texts<Group extends SettingsGroup> = Record<keyof Group, string>;

const MAX_TEXT_LENGTH = 200;

export const SWITCH: SettingType<boolean> = {
  kind: 'switch',
  rule: 'true or false',
  parse: (text) => (/^(true|false)$/i.test(text) ? /^t/i.test(text) : undefined),
};

/** What is no count sets no limit, so that it removes nothing. */
function count(digits: number, rule: string): SettingType<number> {
  const parse = (text: string) =>
    /^\d+$/.test(text) && text.length <= digits ? Number(text) : undefined;
  return { kind: 'count', rule, parse, ifInvalid: () => 0 };
}
export const LIMIT = count(6, 'a whole number from 0 to 999999');
export const BYTES = count(15, 'a whole number of bytes');

function textThat(
  kind: SettingType<string>['kind'],
  rule: string,
  isValid: (text: string) => boolean,
): SettingType<string> {
  return {
    kind,
    rule,
    parse: (text) => (text.length <= MAX_TEXT_LENGTH && isValid(text) ? text : undefined),
  };
}
const isInterval = (text: string) => parseInterval(text) !== undefined;
export const INTERVAL = textThat('interval', INTERVAL_RULE, isInterval);
export const INTERVAL_OR_OFF = textThat(
  'interval',
  `${INTERVAL_RULE}, or off, or 0`,
  (text) => /^(off|0)$/i.test(text) || isInterval(text),
);
export const DURATION: SettingType<string> = {
  ...textThat(
    'text',
    'a duration from 10 seconds to 10 years (30m, 48h, 7d)',
    (text) => parseDuration(text.toLowerCase().replace(/\s+/g, ' ')) !== undefined,
  ),
  ifInvalid: (text) => text,
};

export const DURATION_OR_OFF = textThat(
  'text',
  `${DURATION.rule}, or off`,
  (text) => /^(off|0)$/i.test(text) || parseDuration(text) !== undefined,
);

const [SECOND_MS, HOUR_MS] = [1000, 3600_000];
/** The milliseconds of a `SHORT_DURATION`. */
export const parseShortDuration = (text: string) => parseDuration(text, SECOND_MS)?.milliseconds;
export const SHORT_DURATION = textThat(
  'text',
  'a duration from 1 second to 1 hour (3s, 1m)',
  (text) => (parseShortDuration(text) ?? Infinity) <= HOUR_MS,
);

/** A value from a request or a flag, which may be a string, a number or a boolean. Undefined if it breaks the rule. */
export function parseSetting<T>(type: SettingType<T>, input: unknown): T | undefined {
  const isScalar =
    typeof input === 'string' || typeof input === 'number' || typeof input === 'boolean';
  return isScalar ? type.parse(String(input).trim()) : undefined;
}

export function storedValue({ fallback, type }: Setting, text: string | undefined): unknown {
  if (text === undefined) return fallback;
  return type ? (type.parse(text.trim()) ?? type.ifInvalid?.(text) ?? fallback) : text;
}
