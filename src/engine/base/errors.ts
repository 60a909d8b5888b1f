/** What went wrong, in terms that the HTTP layer and the command line each translate. */
export type ErrorKind =
  | 'invalid'
  | 'unauthorized'
  | 'forbidden'
  | 'not_found'
  | 'conflict'
  | 'too_large'
  | 'unprocessable'
  | 'unavailable'
  | 'failed';

export interface ErrorContext {
  /** The cause and what to do about it, where the message is fixed by the API contract. */
  detail?: string;
  /** Further fields for the response body. */
  fields?: Record<string, unknown>;
  cause?: unknown;
  /** Nothing is wrong: the work was turned away or stopped, so this is no outcome of it. */
  isTransient?: boolean;
}

/** An error with a stable code that programs may branch on. */
export class CodedError extends Error {
  readonly detail?: string;
  readonly fields?: Record<string, unknown>;
  readonly isTransient: boolean;

  constructor(
    readonly kind: ErrorKind,
    readonly code: string,
    message: string,
    { detail, fields, cause, isTransient = false }: ErrorContext = {},
  ) {
    super(message, { cause });
    this.name = 'CodedError';
    this.detail = detail;
    this.fields = fields;
    this.isTransient = isTransient;
  }
}

/** Returns what makes the errors of one table, whose codes are `prefix` and the failure's name. */
export function errorsOf<Failure extends string>(
  prefix: string,
  failures: Record<Failure, [ErrorKind, string]>,
  transient: NoInfer<Failure>[],
) {
  return (failure: Failure, detail?: string): CodedError => {
    const [kind, text] = failures[failure];
    const isTransient = transient.includes(failure);
    return new CodedError(kind, prefix + failure, `${text}.`, { detail, isTransient });
  };
}

// Errors from native code can belong to another realm, so these look at shape, not at class.
function property(error: unknown, name: string): string | undefined {
  const value = (error as Record<string, unknown> | null | undefined)?.[name];
  return typeof value === 'string' ? value : undefined;
}

export const codeOf = (error: unknown): string | undefined => property(error, 'code');
export const stackOf = (error: unknown): string | undefined => property(error, 'stack');
export const messageOf = (error: unknown): string => property(error, 'message') ?? String(error);

export function hasCode(error: unknown, ...codes: string[]): boolean {
  return codes.includes(codeOf(error) ?? '');
}

/** Other work is in the way, so a short wait can help. The code says so, since only that reaches a client. */
export const isBusy = (error: unknown): boolean =>
  /(BUSY|IN_USE|PAUSED)$/.test(codeOf(error) ?? '');

/** For `promise.catch(ignoring('ENOENT'))`: those codes give undefined, all others still throw. */
export function ignoring(...codes: string[]): (error: unknown) => undefined {
  return (error) => {
    if (!hasCode(error, ...codes)) throw error;
    return undefined;
  };
}

/** The synchronous form of `ignoring`. */
export function unless<T>(codes: string[], action: () => T): T | undefined {
  try {
    return action();
  } catch (error) {
    if (!hasCode(error, ...codes)) throw error;
    return undefined;
  }
}

const SYSTEM_FAULTS: [pattern: RegExp, code: string, advice: string][] = [
  [/^(ENOSPC|EDQUOT|SQLITE_FULL)$/, 'DISK_FULL', 'The disk is full. Free some space and retry.'],
  [/^(EIO|SQLITE_IOERR.*|SQLITE_CANTOPEN.*)$/, 'IO_ERROR', 'The disk reported an error.'],
  [/^(EACCES|EPERM|EROFS|SQLITE_READONLY.*)$/, 'PERMISSION_DENIED', 'Access was denied.'],
  [/^SQLITE_(CORRUPT.*|NOTADB)$/, 'DATABASE_CORRUPT', 'The database is damaged.'],
  [/^SQLITE_BUSY/, 'DATABASE_BUSY', 'Another program keeps the database locked.'],
];

/** Gives any thrown value a code. Faults of the disk get a name of their own. */
export function toCodedError(error: unknown): CodedError {
  if (error instanceof CodedError) return error;
  const fault = SYSTEM_FAULTS.find(([pattern]) => pattern.test(codeOf(error) ?? ''));
  return fault
    ? new CodedError('failed', fault[1], `${fault[2]} (${messageOf(error)})`, { cause: error })
    : new CodedError('failed', 'INTERNAL_ERROR', messageOf(error), { cause: error });
}

/** One line that holds everything an error says. */
export function describeError(error: unknown): string {
  const { message, detail } = toCodedError(error);
  return detail ? `${message.replace(/\.$/, '')}: ${detail}` : message;
}
