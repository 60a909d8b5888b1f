/** What was not checked is `unknown`, never `ok`. */
export type Result = 'ok' | 'unknown' | 'warning' | 'problem';

export interface Check {
  name: string;
  result: Result;
  /** What was found, and what to do about it. */
  message: string;
}

export type Outcome = [Result, message: string];
