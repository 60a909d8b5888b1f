import type { RequestHandler } from 'express';

/**
 * Cuts off a client that has stopped sending its request or taking its response, which frees the
 * locks and files held for it. A silence that is the server's own, as in a long restore, may last.
 */
export function cutStalledClients(stallMs: number): RequestHandler {
  return (request, response, next) => {
    response.setTimeout(stallMs, () => {
      const owesBytes = !request.complete && request.readableLength === 0;
      if (owesBytes || response.writableLength > 0) response.destroy();
      else response.setTimeout(stallMs);
    });
    next();
  };
}
