import type { Server } from 'node:http';
import type { AddressInfo, Socket } from 'node:net';
import { NestFactory } from '@nestjs/core';
import type { NestExpressApplication } from '@nestjs/platform-express';
import { AppModule } from './app.module.js';
import { CodedError, hasCode, messageOf } from './engine/base/errors.js';
import { assertDatabaseUsable, databaseUnusable } from './engine/snapshots/index.js';
import { claimCell } from './engine/claim-cell.js';
import { publishAddress, withdrawAddress } from './engine/base/server-address.js';
import { isCorruption } from './engine/base/sqlite/database-file.js';
import { accessControl } from './platform/access/access-control.js';
import { scopeOf } from './platform/access/scope.guard.js';
import { Tokens } from './platform/access/tokens.js';
import type { AppConfig } from './platform/config/app-config.js';
import { bracketed, isLoopback } from './platform/config/hosts.js';
import { badSetting } from './platform/config/load-config.js';
import { HeldDatabase } from './platform/database/held-database.js';
import { serveOpenApi } from './platform/http/openapi.js';
import { createLogger, PinoLoggerService, requestLogger } from './platform/logger.js';
import type { RequestHandler } from 'express';

/** Long enough to import a large snapshot over a slow link. */
const REQUEST_TIMEOUT_MS = 6 * 3600_000;
/** Longer than clients and proxies keep a connection, so that none reuses one as it closes. */
const KEEP_ALIVE_MS = 75_000;
const CLOSE_GRACE_MS = 8_000;

export interface RunningServer {
  app: NestExpressApplication;
  url: string;
  close(): Promise<void>;
}

/** Claims the Cell and serves it. On failure nothing stays open. */
export async function startServer(config: AppConfig): Promise<RunningServer> {
  const { cell, http } = config;
  if (!http.token && !isLoopback(http.host)) {
    throw badSetting(
      `RELAY_HOST ${http.host} is not a loopback address, so RELAY_API_TOKEN must be set`,
    );
  }
  const release = await claimCell(cell);
  let app: NestExpressApplication | undefined;
  const sockets = new Set<Socket>();
  const close = async () => {
    try {
      if (app) await shutDown(app, sockets);
      await withdrawAddress(cell);
    } finally {
      release();
    }
  };
  try {
    if (!config.snapshots.rescue) await assertDatabaseUsable(cell);
    app = await createApp(config);
    app.getHttpServer().on('connection', (socket: Socket) => {
      sockets.add(socket.once('close', () => sockets.delete(socket)));
    });
    await app.init();
    const url = await listen(app, http);
    if (config.role === 'server') await publishAddress(cell, { url, token: http.commandToken });
    return { app, url, close };
  } catch (error) {
    await close();
    throw isCorruption(error) ? databaseUnusable(cell, messageOf(error)) : error;
  }
}

async function createApp(config: AppConfig): Promise<NestExpressApplication> {
  const logger = createLogger(config.log);
  const app = await NestFactory.create<NestExpressApplication>(AppModule.forRoot(config), {
    logger: new PinoLoggerService(logger),
    abortOnError: false,
    bodyParser: false,
  });
  app.disable('x-powered-by').disable('etag');
  app.setLocal('dataDir', config.cell.root);
  app.use(
    requestLogger(logger),
    cutStalledClients(config.http.stallMs),
    accessControl(config.http, app.get(Tokens)),
  );
  // Swagger serves its document past Nest's guards.
  app.use('/docs-json', scopeOf('GET /docs-json'));
  Object.assign(app.getHttpServer(), {
    requestTimeout: REQUEST_TIMEOUT_MS,
    keepAliveTimeout: KEEP_ALIVE_MS,
  });
  serveOpenApi(app);
  return app;
}

async function listen(
  app: NestExpressApplication,
  { host, port }: AppConfig['http'],
): Promise<string> {
  const server = await app.listen(port, host).catch((error: unknown) => {
    const cause = hasCode(error, 'EADDRINUSE')
      ? 'the port is already in use. Choose another with --port or PORT'
      : messageOf(error);
    throw new CodedError(
      'conflict',
      'LISTEN_FAILED',
      `Cannot listen on ${bracketed(host)}:${port}: ${cause}.`,
    );
  });
  const bound = server.address() as AddressInfo;
  const reachable = { '0.0.0.0': '127.0.0.1', '::': '::1' }[bound.address] ?? bound.address;
  return `http://${bracketed(reachable)}:${bound.port}`;
}

/** Running requests get their answer; a client that merely holds its connection is cut off. */
async function shutDown(app: NestExpressApplication, sockets: Set<Socket>): Promise<void> {
  const server: Server = app.getHttpServer();
  const database = app.get(HeldDatabase);
  let waited = 0;
  const reaper = setInterval(() => {
    if (server.listening) return;
    waited += 50;
    // Browsers open connections in advance, and Node does not count an unused one as idle.
    for (const socket of sockets) if (socket.bytesRead === 0) socket.destroy();
    if (waited < CLOSE_GRACE_MS) server.closeIdleConnections();
    else server.closeAllConnections();
  }, 50);
  try {
    await app.close();
  } finally {
    clearInterval(reaper);
    database.release();
  }
}

/**
 * Cuts off a client that has stopped sending its request or taking its response, which frees the
 * locks and files held for it. A silence that is the server's own, as in a long restore, may last.
 */
function cutStalledClients(stallMs: number): RequestHandler {
  return (request, response, next) => {
    response.setTimeout(stallMs, () => {
      const owesBytes = !request.complete && request.readableLength === 0;
      if (owesBytes || response.writableLength > 0) response.destroy();
      else response.setTimeout(stallMs);
    });
    next();
  };
}
