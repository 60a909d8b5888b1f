import { namingCell } from './command-text.js';
import type { ReasonCode } from './remedies.js';

export interface Reason {
  code: ReasonCode;
  message: string;
}

/** What one means of protection has to say. Any reason puts the Cell at risk; advice does not. */
export interface Assessment {
  reasons: Reason[];
  advice: Reason[];
  /** It holds a copy that would outlast this disk. */
  hasOffsiteCopy?: boolean;
  /** It holds a copy that would not. */
  hasCopyOnSameDisk?: boolean;
}

/** A reason that several give, such as a writer's refusal, is kept once. */
export function combine(all: readonly Assessment[]): Assessment {
  const distinct = (notes: Reason[]) => [
    ...new Map(notes.map((note) => [note.message, note])).values(),
  ];
  return {
    reasons: distinct(all.flatMap(({ reasons }) => reasons)),
    advice: distinct(all.flatMap(({ advice }) => advice)),
    hasOffsiteCopy: all.some(({ hasOffsiteCopy }) => hasOffsiteCopy),
    hasCopyOnSameDisk: all.some(({ hasCopyOnSameDisk }) => hasCopyOnSameDisk),
  };
}

/** The entries whose condition has led to a message, by code. */
export function toReasons(messages: Partial<Record<ReasonCode, string | false | null>>): Reason[] {
  return Object.entries(messages).flatMap(([code, message]) =>
    message ? [{ code: code as ReasonCode, message }] : [],
  );
}

/** The reasons and the advice as they are shown, with commands that name the Cell. */
export function namingCellIn(said: Pick<Assessment, 'reasons' | 'advice'>, dataDir: string) {
  const complete = (notes: Reason[]) =>
    notes.map((note) => ({ ...note, message: namingCell(note.message, dataDir) }));
  return { reasons: complete(said.reasons), advice: complete(said.advice) };
}
