import type { environmentSchema } from './environment.js';

/**
 * This says what each variable means, for `npm run docs`, which adds the defaults from the schema.
 * Variables that the schema does not parse, such as those of libraries, may be listed too.
 */
export const VARIABLES: Record<keyof typeof environmentSchema.shape, string> &
  Record<string, string> = {
  RELAY_DATA_DIR: 'The Cell, by default `~/.relay-ops`. A missing or empty folder becomes one.',
  RELAY_CELL_ID:
    'The Cell’s id, by default `local`: up to 63 lower-case letters, digits and dashes.',
  PORT: 'The port. 0 picks a free one.',
  RELAY_HOST: 'The address to listen on. Any but loopback needs `RELAY_API_TOKEN`.',
  RELAY_API_TOKEN: 'The token that may do everything. Once it is set, requests need a token.',
  RELAY_ALLOWED_HOSTS:
    'Host names to accept without a token besides loopback, separated by commas.',
  RELAY_STALL_SECONDS: 'How long a client may send or take nothing before it is cut off.',
  NODE_ENV: 'Any value but `production` opens seed, clear and the chat-stream diagnostics.',
  RELAY_STAGING: 'Exactly `true` opens seed and clear in production.',
  RELAY_LOG_LEVEL: '`debug`, `info`, `warn`, `error` or `silent`. Bodies are never logged.',
  RELAY_LOG_FORMAT: '`json`, or `pretty`, which is the default on a terminal.',
  RELAY_VERIFY_INTERVAL: 'How often one of the stored snapshots is verified again.',
  RELAY_VAULT_DESTINATION: 'Defines the vault `default`: a folder or `s3://bucket/prefix`.',
  RELAY_VAULT_RECIPIENTS: 'That vault’s public age keys, separated by commas.',
  RELAY_CELL_UNTRUSTED:
    'Whether strangers can write the Cell. It then names no destination or alert address.',
  RELAY_SYSTEM_CONFIG_DIR:
    'Where `setup --each` keeps the settings of a Relay Host, by default `/etc/relay-ops`.',
  RELAY_RECOVERY_DESTINATION: 'Where bundles go: a folder or `s3://bucket/prefix`.',
  RELAY_RECOVERY_KEY_FILE: 'The bundles’ key.',
  RELAY_RECOVERY_COMPATIBLE: 'Whether bundles hold only what stock Relay restores.',
  RELAY_RECOVERY_S3_PATH_STYLE:
    'Whether the bundles’ bucket goes in the path, as it does by default with your own endpoint.',
  RELAY_ALERT_URL: 'The address for alerts. It wins over `alert set`.',
  RELAY_ALERT_FORMAT:
    '`json`, `slack`, `discord`, `teams` or `ntfy`. By default the address tells.',
  RELAY_HEARTBEAT_URL: 'It gets a GET after each scheduled success, while the Cell is protected.',
  RELAY_RUNTIME: 'The runtime that telemetry reports, by default the first that is configured.',
  RELAY_LAUNCH_CWD: 'The working directory that telemetry reports.',
  TZ: 'The zone of cron expressions, of retention’s periods and of telemetry’s days.',
  'AWS_*':
    'Credentials, profile, region and endpoint (`AWS_ENDPOINT_URL`) for S3, as the AWS SDK reads them.',
  AWS_CA_BUNDLE: 'A PEM file of further certificates to trust, for S3, alerts and the heartbeat.',
  HTTPS_PROXY:
    'The proxy for `https://` stores, alerts and heartbeats: `http://[USER:PASSWORD@]HOST:PORT`.',
  HTTP_PROXY: 'The same for `http://` addresses. The lower-case name of either wins.',
  NO_PROXY: 'Domains, addresses and networks that are reached directly, with commas, or `*`.',
};
