import { createHash, timingSafeEqual } from 'node:crypto';
import type { Request, RequestHandler } from 'express';
import { CodedError } from '../../engine/errors.js';
import type { AppConfig } from '../config/app-config.js';
import { hostnameOf, isLoopback } from '../config/hosts.js';

const READ_METHODS = ['GET', 'HEAD', 'OPTIONS'];

/** The health probes, and the pages that must load before a person can enter the token. */
const PUBLIC_PATH = /^\/(api\/health\/(live|ready)\/?|docs(\/.*)?|console\/.*|favicon\.ico)?$/;

/** Middleware rather than a guard, so that it also covers Swagger, static files and unknown paths. */
export function accessControl({
  token,
  commandToken,
  allowedHosts,
}: AppConfig['http']): RequestHandler {
  return (request, _response, next) => {
    if (token) requireToken(request, [token, commandToken]);
    else requireKnownHost(request, allowedHosts);
    refuseCrossOriginWrite(request);
    next();
  };
}

function requireToken(request: Request, accepted: string[]): void {
  if (READ_METHODS.includes(request.method) && PUBLIC_PATH.test(request.path)) return;
  const offered = /^Bearer +(\S+)$/i.exec(request.headers.authorization ?? '')?.[1] ?? '';
  const digest = (text: string) => createHash('sha256').update(text).digest();
  if (!accepted.some((token) => timingSafeEqual(digest(token), digest(offered)))) {
    throw new CodedError('unauthorized', 'UNAUTHORIZED', 'Missing or wrong API token', {
      detail: 'Send the value of RELAY_API_TOKEN as "Authorization: Bearer <token>".',
    });
  }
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
