import { createHash, timingSafeEqual } from 'node:crypto';
import type { IncomingMessage } from 'node:http';
import type { Request, RequestHandler } from 'express';
import { CodedError } from '../../engine/base/errors.js';
import type { AppConfig } from '../config/app-config.js';
import { hostnameOf, isLoopback } from '../config/hosts.js';
import { type Caller, COMMAND_LINE } from './scopes.js';
import { TOKEN_PREFIX, type Tokens } from './tokens.js';

const READ_METHODS = ['GET', 'HEAD', 'OPTIONS'];

/** Health probes need no token, nor do the pages that must load before a person can enter one. */
const PUBLIC_PATH = /^\/(api\/health\/(live|ready)\/?|docs(\/.*)?|console\/.*|favicon\.ico)?$/;

const OWNER: Caller = { name: 'RELAY_API_TOKEN', scope: 'admin' };
const ANYONE: Caller = { name: 'no token', scope: 'admin' };

const callers = new WeakMap<Request, Caller>();
const tokenChecks = new WeakMap<IncomingMessage, () => boolean>();

/** A request to a public path has no caller. */
export const callerOf = (request: Request): Caller | undefined => callers.get(request);

/** A response that stays open asks this before it sends more, since its token may be revoked meanwhile. */
export const isStillAdmitted = (request: IncomingMessage): boolean =>
  tokenChecks.get(request)?.() ?? true;

export const isPublic = ({ method, path }: Request): boolean =>
  READ_METHODS.includes(method) && PUBLIC_PATH.test(path);

/**
 * This is middleware and not a guard, so that it also covers Swagger, static files and unknown
 * paths.
 */
export function accessControl(http: AppConfig['http'], tokens: Tokens): RequestHandler {
  return (request, _response, next) => {
    if (!http.token) requireKnownHost(request, http.allowedHosts);
    if (!isPublic(request)) callers.set(request, identify(request, http, tokens));
    refuseCrossOriginWrite(request);
    next();
  };
}

function identify(
  request: Request,
  { token, commandToken }: AppConfig['http'],
  tokens: Tokens,
): Caller {
  const offered = /^Bearer +(\S+)$/i.exec(request.headers.authorization ?? '')?.[1] ?? '';
  const digest = (text: string) => createHash('sha256').update(text).digest();
  const is = (known: string) => timingSafeEqual(digest(known), digest(offered));
  if (is(commandToken)) return COMMAND_LINE;
  if (token && is(token)) return OWNER;

  // A scoped token is held to its scope, and a revoked one refused, even where none is needed.
  const isScoped = offered.startsWith(TOKEN_PREFIX);
  if (isScoped) tokenChecks.set(request, () => tokens.find(offered) !== undefined);
  const caller = isScoped ? tokens.find(offered) : !token && ANYONE;
  if (caller) return caller;
  throw new CodedError('unauthorized', 'UNAUTHORIZED', 'Missing or wrong API token', {
    detail:
      'Send RELAY_API_TOKEN, or a token from "relay-ops token create", as "Authorization: Bearer <token>".',
  });
}

/** Stops DNS rebinding, where a web page points its own name at this machine. */
function requireKnownHost({ headers: { host = '' } }: Request, allowed: readonly string[]): void {
  if (!isLoopback(host) && !allowed.includes(hostnameOf(host) ?? '')) {
    throw new CodedError('forbidden', 'HOST_NOT_ALLOWED', 'Host not allowed', {
      detail: 'Add the name to RELAY_ALLOWED_HOSTS, or set RELAY_API_TOKEN.',
    });
  }
}

function refuseCrossOriginWrite(request: Request): void {
  if (!READ_METHODS.includes(request.method) && isCrossOrigin(request)) {
    throw new CodedError('forbidden', 'CROSS_ORIGIN_WRITE', 'Cross-origin writes are not allowed');
  }
}

function isCrossOrigin({ headers: { host, origin, 'sec-fetch-site': site } }: Request): boolean {
  // The browser's own verdict stays right behind a proxy that rewrites Host.
  if (site) return site !== 'same-origin' && site !== 'none';
  return (
    origin !== undefined && (!URL.canParse(origin) || new URL(origin).host !== host?.toLowerCase())
  );
}
