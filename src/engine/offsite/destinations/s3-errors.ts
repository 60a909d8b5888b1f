import { S3ServiceException } from '@aws-sdk/client-s3';
import { ProviderError } from '@smithy/core/config';
import { CodedError, codeOf, messageOf } from '../../base/errors.js';
import { connectionFaultOf } from '../../base/outbound.js';
import { DestinationUnavailable, ObjectArchived } from './errors.js';

const PASSING_STATUSES = [408, 429, 500, 502, 503, 504];
const PASSING_NAMES =
  /^(RequestTimeTooSkewed|RequestTimeout|SlowDown|InternalError|BadDigest|IncompleteBody|OperationAborted|ConditionalRequestConflict)$/;

/** Also of an answer that the SDK could not parse, such as a proxy's error page. */
export function statusOf(error: unknown): number | undefined {
  return (error as Partial<S3ServiceException> | undefined)?.$metadata?.httpStatusCode;
}

const nameOf = (error: unknown) =>
  error instanceof S3ServiceException ? error.name : (codeOf(error) ?? 'an unreadable answer');

/** What the store or the network says may name the bucket or the host, so only its code is passed on. */
export function causeOf(error: unknown): string {
  const status = statusOf(error);
  return status ? `${nameOf(error)} (HTTP ${status})` : (codeOf(error) ?? messageOf(error));
}

/** Without an answer the fault is the network's and may pass, unless credentials were not found. */
export function mayPass(error: unknown): boolean {
  const status = statusOf(error);
  if (status) return PASSING_STATUSES.includes(status) || PASSING_NAMES.test(nameOf(error));
  return !(error instanceof ProviderError || connectionFaultOf(error)?.isLasting);
}

export function unavailable(error: unknown): never {
  if (error instanceof CodedError) throw error;
  if (nameOf(error) === 'InvalidObjectState') throw new ObjectArchived();
  const cause = connectionFaultOf(error)?.message ?? causeOf(error);
  throw new DestinationUnavailable(cause, mayPass(error) ? 'passing' : 'lasting');
}

/** In this `catch` handler, an answer with one of these statuses gives undefined. A missing bucket never does. */
export function tolerating(...statuses: number[]): (error: unknown) => undefined {
  return (error) => {
    const isTolerated = statuses.includes(statusOf(error) ?? 0) && nameOf(error) !== 'NoSuchBucket';
    return isTolerated ? undefined : unavailable(error);
  };
}

// The mistakes below are looked for only once a request has failed, since each can be meant.

/** A store's console shows the address of a bucket, which people then paste as the endpoint. */
export function endpointMistake(
  listingError: unknown,
  { endpoint = '', bucket }: { endpoint?: string; bucket: string },
): string | undefined {
  const { hostname = '', pathname = '' } = URL.parse(endpoint) ?? {};
  const namesBucket = hostname.startsWith(`${bucket}.`) || pathname.split('/').includes(bucket);
  const isMisdirected =
    ([400, 404, 501].includes(statusOf(listingError) ?? 0) && !mayPass(listingError)) ||
    codeOf(listingError) === 'ERR_TLS_CERT_ALTNAME_INVALID';
  // Only a store that takes the bucket's name for an object's misses a key in a listing.
  return (namesBucket && isMisdirected) || (endpoint && nameOf(listingError) === 'NoSuchKey')
    ? 'The endpoint includes the bucket. Give the store’s own address as the endpoint, and the bucket only in s3://BUCKET/PREFIX.'
    : undefined;
}

const CREDENTIALS = {
  accessKeyId: 'access key id (AWS_ACCESS_KEY_ID)',
  secretAccessKey: 'secret access key (AWS_SECRET_ACCESS_KEY)',
  sessionToken: 'session token (AWS_SESSION_TOKEN)',
};
type Credentials = Partial<Record<keyof typeof CREDENTIALS, string>>;

/** The last of these is Node's refusal to put a line break into a header. */
export const isOfCredentials = (error: unknown) =>
  /^(SignatureDoesNotMatch|InvalidAccessKeyId|InvalidToken(Id)?|ERR_INVALID_CHAR)$/.test(
    nameOf(error),
  );

export function credentialsMistake(credentials: Credentials): string | undefined {
  for (const [field, words] of Object.entries(CREDENTIALS)) {
    const value = credentials[field as keyof Credentials] ?? '';
    if (/[\r\n]$/.test(value))
      return `The ${words} ends in a line break. Remove it: echo adds one, and so does a file with Windows line ends.`;
    if (value !== value.trim()) return `The ${words} begins or ends with a space. Remove it.`;
  }
  return undefined;
}
