import {
  applyDecorators,
  type ArgumentsHost,
  Catch,
  type ExceptionFilter,
  type ExecutionContext,
  HttpException,
  Logger,
  UseFilters,
} from '@nestjs/common';
import { EXCEPTION_FILTERS_METADATA } from '@nestjs/common/constants.js';
import { Reflector } from '@nestjs/core';
import type { Response } from 'express';
import {
  CodedError,
  describeError,
  type ErrorKind,
  isBusy,
  toCodedError,
} from '../../engine/base/errors.js';
import { namingCell } from '../../engine/policy/command-text.js';
import { ApiErrors } from './api-errors.js';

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
  unprocessable: 422,
  failed: 500,
  unavailable: 503,
};

/** This conflict is a failed `If-Match`, for which HTTP has a status of its own. */
export const SETTINGS_CHANGED = 'SETTINGS_CHANGED';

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
  return { status: error.code === SETTINGS_CHANGED ? 412 : STATUS[error.kind], error };
}

export const standardBody: ErrorRenderer = ({ error: { message, code, detail, fields } }) => ({
  error: message,
  code,
  detail,
  ...fields,
});

const RETRY_AFTER_SECONDS = '2';

/** Refusals of access and of keys come before the route, so they do not take its form. */
const SAME_ON_EVERY_ROUTE = /^(OUT_OF_SCOPE$|IDEMPOTENCY_KEY_)/;

/** Adds the headers that belong to the response's status. */
export function setRefusalHeaders(response: Response): void {
  if (response.statusCode === 401) response.set('WWW-Authenticate', 'Bearer');
  if (response.statusCode === 503) response.set('Retry-After', RETRY_AFTER_SECONDS);
}

/** This filter is the only place where a thrown error becomes a response. */
@Catch()
export class ErrorFilter implements ExceptionFilter {
  private readonly logger = new Logger(ErrorFilter.name);

  constructor(private readonly render: ErrorRenderer = standardBody) {}

  catch(exception: unknown, host: ArgumentsHost): void {
    const response = host.switchToHttp().getResponse<Response>();
    const problem = toProblem(exception);
    if (problem.status === 500) this.logger.error(exception);

    // A body that is already under way can only be cut off, so that it does not pass for whole.
    if (response.headersSent) {
      response.destroy();
      return;
    }
    for (const header of ['Content-Disposition', 'Content-Length', 'ETag'])
      response.removeHeader(header);
    setRefusalHeaders(response.status(problem.status));
    if (isBusy(problem.error)) response.set('Retry-After', RETRY_AFTER_SECONDS);
    response.type('json').json(this.bodyOf(problem, response));
  }

  bodyOf(problem: Problem, response: Response): object {
    const render = SAME_ON_EVERY_ROUTE.test(problem.error.code) ? standardBody : this.render;
    return withCellNamed(render(problem), response);
  }
}

/** This is what the route would answer, for a request that no longer waits for it. */
export function errorAnswer(exception: unknown, context: ExecutionContext) {
  const filters = new Reflector().getAllAndOverride<unknown[] | undefined>(
    EXCEPTION_FILTERS_METADATA,
    [context.getHandler(), context.getClass()],
  );
  const filter = filters?.findLast((one) => one instanceof ErrorFilter) ?? new ErrorFilter();
  const problem = toProblem(exception);
  const response = context.switchToHttp().getResponse<Response>();
  return { status: problem.status, body: filter.bodyOf(problem, response) };
}

/** Routes make filters of their own, outside injection, so the server leaves its Cell in Express's `locals`. */
function withCellNamed(body: object, { app }: Response): object {
  const { dataDir } = app.locals as { dataDir?: string };
  const complete = (value: unknown) =>
    dataDir && typeof value === 'string' ? namingCell(value, dataDir) : value;
  return Object.fromEntries(Object.entries(body).map(([name, value]) => [name, complete(value)]));
}

/** Gives a route or a controller its own shape of error body. */
export function ErrorBody(render: ErrorRenderer): MethodDecorator & ClassDecorator {
  return UseFilters(new ErrorFilter(render));
}

/** Gives a route's 500 a fixed text. The cause goes into `code` and `detail`. */
export function FailsWith(text: string): MethodDecorator {
  const render: ErrorRenderer = (problem) =>
    problem.status === 500
      ? { error: text, code: problem.error.code, detail: describeError(problem.error) }
      : standardBody(problem);
  return applyDecorators(ApiErrors({ 500: text }), UseFilters(new ErrorFilter(render)));
}
