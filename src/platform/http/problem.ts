import { HttpException } from '@nestjs/common';
import { CodedError, type ErrorKind, toCodedError } from '../../engine/errors.js';

/** An error with the status that it is answered with. */
export interface Problem {
  status: number;
  error: CodedError;
}

/** Shapes a route's error body. */
export type ErrorRenderer = (problem: Problem) => object;

const STATUS: Record<ErrorKind, number> = {
  invalid: 400,
  unauthorized: 401,
  forbidden: 403,
  not_found: 404,
  conflict: 409,
  too_large: 413,
  failed: 500,
  unavailable: 503,
};

export function toProblem(exception: unknown): Problem {
  // Nest raises these itself, for an unknown route or a malformed address.
  if (exception instanceof HttpException && exception.getStatus() < 500) {
    const status = exception.getStatus();
    const [kind, code] =
      status === 404
        ? (['not_found', 'NOT_FOUND'] as const)
        : (['invalid', 'BAD_REQUEST'] as const);
    return { status, error: new CodedError(kind, code, exception.message) };
  }
  const error = toCodedError(exception);
  return { status: STATUS[error.kind], error };
}

export const standardBody: ErrorRenderer = ({ error: { message, code, detail, fields } }) => ({
  error: message,
  code,
  detail,
  ...fields,
});
