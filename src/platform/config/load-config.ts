import { randomUUID } from 'node:crypto';
import { homedir } from 'node:os';
import { join, resolve } from 'node:path';
import { cellLayout } from '../../engine/base/cell-layout.js';
import { CodedError } from '../../engine/base/errors.js';
import { resolveUserPath } from '../../engine/base/io/paths.js';
import type { AppConfig, Environment } from './app-config.js';
import { environmentSchema } from './environment.js';
import { hostnameOf } from './hosts.js';

export function badSetting(message: string): CodedError {
  return new CodedError('invalid', 'SETTING_INVALID', message);
}

export function loadConfig(environment: Environment, role: AppConfig['role']): AppConfig {
  const given = Object.fromEntries(Object.entries(environment).filter(([, value]) => value));
  const parsed = environmentSchema.safeParse(given);
  if (!parsed.success) {
    throw badSetting(
      parsed.error.issues.map(({ path, message }) => `${path.join()} ${message}`).join('; '),
    );
  }
  const env = parsed.data;
  const production = env.NODE_ENV === 'production';

  return {
    role,
    cell: cellLayout(resolveUserPath(env.RELAY_DATA_DIR ?? join(homedir(), '.relay-ops'))),
    // Unlike the other variables, an empty Cell id is invalid rather than unset.
    cellId: environment.RELAY_CELL_ID ?? 'local',
    untrusted: env.RELAY_CELL_UNTRUSTED,
    production,
    dataOperationsAllowed: !production || env.RELAY_STAGING === 'true',
    http: {
      host: env.RELAY_HOST,
      port: env.PORT,
      token: env.RELAY_API_TOKEN,
      commandToken: randomUUID(),
      allowedHosts: env.RELAY_ALLOWED_HOSTS.map(parseHost),
      stallMs: env.RELAY_STALL_SECONDS * 1000,
    },
    log: {
      level: env.RELAY_LOG_LEVEL,
      pretty: env.RELAY_LOG_FORMAT ? env.RELAY_LOG_FORMAT === 'pretty' : process.stdout.isTTY,
    },
    snapshots: { verifyInterval: env.RELAY_VERIFY_INTERVAL, rescue: false },
    recovery: {
      destination: env.RELAY_RECOVERY_DESTINATION,
      keyFile: env.RELAY_RECOVERY_KEY_FILE,
      relayCompatible: env.RELAY_RECOVERY_COMPATIBLE,
      s3PathStyle: env.RELAY_RECOVERY_S3_PATH_STYLE,
    },
    vault: {
      destination: env.RELAY_VAULT_DESTINATION,
      recipients: env.RELAY_VAULT_RECIPIENTS,
      isOnlyOne: env.RELAY_CELL_UNTRUSTED,
    },
    alerts: {
      alertUrl: env.RELAY_ALERT_URL,
      format: env.RELAY_ALERT_FORMAT,
      heartbeatUrl: env.RELAY_HEARTBEAT_URL,
    },
    telemetry: {
      launchDirectory: resolve(env.RELAY_LAUNCH_CWD ?? '.'),
      runtime: env.RELAY_RUNTIME,
      variablesSet: new Set(Object.keys(given)),
    },
  };
}

function parseHost(entry: string): string {
  const name = hostnameOf(entry.replace(/^https?:\/\//i, ''));
  if (!name) throw badSetting(`RELAY_ALLOWED_HOSTS holds "${entry}", which is no host name`);
  return name;
}
