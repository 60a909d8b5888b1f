import { S3Client } from '@aws-sdk/client-s3';
import { getProfileName, parseKnownFiles } from '@smithy/core/config';
import { caBundleOf, type S3Access, type S3Address } from '../../base/address.js';
import { sha256Hex } from '../../base/io/blocks.js';
import { outboundAgents } from '../../base/outbound.js';
import { DestinationUnavailable } from './errors.js';
import {
  causeOf,
  credentialsMistake,
  endpointMistake,
  isOfCredentials,
  statusOf,
} from './s3-errors.js';

/** Stores accept a signature whose time is wrong by 5 minutes at least. */
const TOLERATED_SKEW_MS = 240_000;
const REDIRECTS = [301, 307];

type Profiles = Awaited<ReturnType<typeof parseKnownFiles>>;

const readProfiles = () => parseKnownFiles({ ignoreCache: true });

/** `access`, with the endpoint and the region that this machine's AWS variables and files add to it. */
export async function resolveAccess(access: S3Access, profiles?: Profiles): Promise<S3Access> {
  const { AWS_ENDPOINT_URL_S3, AWS_ENDPOINT_URL, AWS_REGION, AWS_DEFAULT_REGION } = process.env;
  const profile = (profiles ?? (await readProfiles()))[getProfileName(access)];
  // A profile that the address names outranks the variables, which may be meant for another store.
  const named = access.profile ? profile : undefined;
  const endpoints = [named?.endpoint_url, AWS_ENDPOINT_URL_S3, AWS_ENDPOINT_URL];
  const regions = [named?.region, AWS_REGION, AWS_DEFAULT_REGION];
  return {
    ...access,
    endpoint: [access.endpoint, ...endpoints, profile?.endpoint_url].find(Boolean),
    region: [access.region, ...regions, profile?.region].find(Boolean),
  };
}

/**
 * A bucket as this process knows it. Sessions come every few seconds, so they share one client, with
 * its credentials and its connections, and what the store's answers have taught: the bucket's
 * region, the store's clock, and whether it takes `If-None-Match`.
 */
export class S3Bucket {
  private static readonly known = new Map<string, S3Bucket>();

  takesConditions = true;
  private region: string;
  private clockOffsetMs = 0;
  private current?: { client: Promise<S3Client>; configuration: string };

  private constructor(private readonly address: Omit<S3Address, 'kind' | 'prefix'>) {
    this.region = address.region ?? 'us-east-1';
  }

  /** The client is made anew once the AWS files or variables have changed, so that a new key is used at once. */
  static async open(address: S3Address): Promise<{ bucket: S3Bucket; client: S3Client }> {
    const profiles = await readProfiles();
    const { endpoint, profile, region, pathStyle } = await resolveAccess(address, profiles);
    const resolved = { bucket: address.bucket, endpoint, profile, region, pathStyle };
    const bucket = this.known.get(JSON.stringify(resolved)) ?? new S3Bucket(resolved);
    this.known.set(JSON.stringify(resolved), bucket);

    const variables = Object.entries(process.env).filter(([name]) => name.startsWith('AWS_'));
    const configuration = sha256Hex(JSON.stringify([profiles, variables]));
    if (bucket.current?.configuration !== configuration)
      bucket.current = { client: bucket.newClient(profiles), configuration };
    return { bucket, client: await bucket.current.client };
  }

  /** Has the next session ask for its credentials, and read its certificates, again. */
  dropClient(): void {
    this.current = undefined;
  }

  private async newClient(profiles: Profiles): Promise<S3Client> {
    const { endpoint, profile, pathStyle } = this.address;
    const caFile = caBundleOf(this.address, profiles[getProfileName(this.address)]?.ca_bundle);
    const client = new S3Client({
      endpoint,
      profile,
      // The SDK's own redirect would send a consumed stream again, and forgets the region afterwards.
      region: () => Promise.resolve(this.region),
      systemClockOffset: this.clockOffsetMs,
      requestHandler: await outboundAgents(caFile),
      forcePathStyle: pathStyle ?? endpoint !== undefined,
      maxAttempts: 1,
      // Waiting for "100 Continue" costs a round trip and a new connection for each part.
      expectContinueHeader: false,
      // Many stores reject the SDK's newer checksum headers. All of them take Content-MD5.
      requestChecksumCalculation: 'WHEN_REQUIRED',
      responseChecksumValidation: 'WHEN_REQUIRED',
      // The SDK would warn on the console about each failed upload, though it is tried again.
      logger: { debug: quiet, info: quiet, warn: quiet, error: quiet },
    });
    client.middlewareStack.add(
      (next, { commandName }) =>
        async (request) => {
          const signed = { region: this.region, clockOffsetMs: client.config.systemClockOffset };
          try {
            return await next(request);
          } catch (error) {
            if (this.learnFrom(error, signed, client))
              throw new DestinationUnavailable(causeOf(error), 'passing');
            const mistake = await this.mistakeBehind(error, commandName, client);
            if (!mistake) throw error;
            throw new DestinationUnavailable(`${causeOf(error)}. ${mistake}`, 'lasting');
          }
        },
      { step: 'initialize' },
    );
    return client;
  }

  /** Returns whether the request was refused for a region or a time that the next try will have right. */
  private learnFrom(
    error: unknown,
    signed: { region: string; clockOffsetMs: number },
    { config }: S3Client,
  ): boolean {
    const status = statusOf(error) ?? 0;
    if (![...REDIRECTS, 400, 403].includes(status)) return false;
    // The SDK has set its offset by the date of this answer.
    this.clockOffsetMs = config.systemClockOffset;
    const told = regionIn(error);
    this.region = told ?? this.region;
    return (
      (told ?? signed.region) !== signed.region ||
      Math.abs(this.clockOffsetMs - signed.clockOffsetMs) > TOLERATED_SKEW_MS
    );
  }

  private async mistakeBehind(error: unknown, command: string | undefined, { config }: S3Client) {
    const region = REDIRECTS.includes(statusOf(error) ?? 0) && regionIn(error);
    if (region)
      return `The bucket is in region ${region}, which this endpoint does not serve. Give that region’s endpoint, or none for AWS.`;
    if (isOfCredentials(error)) return credentialsMistake(await config.credentials());
    return command === 'ListObjectsV2Command' ? endpointMistake(error, this.address) : undefined;
  }
}

// The notice concerns later releases of the SDK, and this one is pinned.
process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED = 'true';

const quiet = () => undefined;

/** A region becomes part of a host's name, so nothing else is taken for one. */
function regionIn(error: unknown): string | undefined {
  const { $response, Region } = error as {
    $response?: { headers?: Record<string, string> };
    Region?: unknown;
  };
  return [$response?.headers?.['x-amz-bucket-region'], Region].find(
    (told): told is string => typeof told === 'string' && /^[a-z0-9][a-z0-9-]{0,62}$/i.test(told),
  );
}
