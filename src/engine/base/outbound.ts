import { readFile } from 'node:fs/promises';
import { type ClientRequest, Agent as HttpAgent } from 'node:http';
import { Agent as HttpsAgent } from 'node:https';
import { BlockList, isIP } from 'node:net';
import { createSecureContext, rootCertificates, type SecureContext } from 'node:tls';

import { HttpProxyAgent } from 'http-proxy-agent';
import { HttpsProxyAgent } from 'https-proxy-agent';
import { codeOf, messageOf } from './errors.js';

/** A connection is closed when it is idle for this long, before a router forgets it unannounced. */
const IDLE_MS = 10_000;

/** Every request that leaves this machine goes through these, and so honours its proxy and its authorities. */
export interface OutboundAgents {
  httpAgent: HttpAgent;
  httpsAgent: HttpAgent;
}

/** @param caFile Authorities that are trusted as well as the usual ones. */
export async function outboundAgents(caFile = process.env.AWS_CA_BUNDLE): Promise<OutboundAgents> {
  const trust = await readTrust(caFile);
  return { httpAgent: new Router('http:', trust), httpsAgent: new Router('https:', trust) };
}

/** Why a request got no answer, with the remedy. It names no host, since it reaches responses and logs. */
export class ConnectionFault extends Error {
  constructor(
    message: string,
    readonly isLasting: boolean,
  ) {
    super(message);
  }
}

const faults = new WeakMap<object, ConnectionFault>();

/** What is known of an error from one of these agents' requests, beyond its code. */
export function connectionFaultOf(error: unknown): ConnectionFault | undefined {
  return error instanceof ConnectionFault ? error : faults.get(error as object);
}

/** `addRequest` is how Node gives a request to its agent. Its types leave that out. */
interface Taker {
  addRequest(request: ClientRequest, options: { host: string; port: number | string }): void;
}

/** Hands each request to the library's agent for its proxy, or to Node's own. */
class Router extends HttpAgent implements Taker {
  readonly defaultPort: number;
  private readonly agents = new Map<string | undefined, HttpAgent>();

  constructor(
    readonly protocol: Server['scheme'],
    private readonly trust: Trust,
  ) {
    super({ keepAlive: true });
    this.defaultPort = protocol === 'https:' ? 443 : 80;
  }

  addRequest(...[request, options]: Parameters<Taker['addRequest']>): void {
    const { protocol } = this;
    const server = { scheme: protocol, host: options.host, port: Number(options.port) };
    const proxy = proxyFor(server, process.env);
    request.prependOnceListener('error', (error) => {
      const fault = explain(error, this.trust, proxy);
      if (fault) faults.set(error, fault);
    });
    if (proxy) {
      // The library would pass a refusal on as the server's answer, and a 404 would mean "no such object".
      request.once('proxyConnect', ({ statusCode = 200 }: { statusCode?: number }) => {
        if (statusCode !== 200) request.destroy(proxyRefusal(proxy, statusCode));
      });
      request.prependOnceListener('response', (response) => {
        if (response.statusCode !== 407) return;
        request.emit('error', proxyRefusal(proxy, 407));
        response.resume();
      });
    }
    const agent = this.agents.get(proxy?.url.href) ?? this.newAgent(proxy?.url);
    this.agents.set(proxy?.url.href, agent);
    const onward = { ...options, ...this.trust.options, protocol };
    (agent as HttpAgent & Taker).addRequest(request, onward);
  }

  private newAgent(proxy?: URL): HttpAgent {
    const options = { keepAlive: true, timeout: IDLE_MS, ...this.trust.options };
    if (this.protocol === 'https:')
      return proxy ? new HttpsProxyAgent(proxy, options) : new HttpsAgent(options);
    return proxy ? new HttpProxyAgent(proxy, options) : new HttpAgent(options);
  }
}

// Proxies.

interface Proxy {
  url: URL;
  variable: string;
}

interface Server {
  scheme: 'http:' | 'https:';
  host: string;
  port: number;
}

/** Reads the variables as curl and Go do. It is undefined for a server that is reached directly. */
export function proxyFor(server: Server, env: NodeJS.ProcessEnv): Proxy | undefined {
  const nameOf = (name: string) => (env[name]?.trim() ? name : name.toUpperCase());
  const variable = nameOf(server.scheme === 'https:' ? 'https_proxy' : 'http_proxy');
  const text = env[variable]?.trim();
  const exempt = env[nameOf('no_proxy')]?.toLowerCase().split(/[\s,]+/) ?? [];
  if (!text || exempt.some((entry) => covers(entry, server))) return undefined;

  const url = URL.parse(text.includes('://') ? text : `http://${text}`);
  const isUsable = url !== null && ['http:', 'https:'].includes(url.protocol);
  // A proxy on another machine cannot reach this one's loopback.
  if (isLoopback(server.host) && !(isUsable && isLoopback(url.hostname))) return undefined;
  if (isUsable) return { url, variable };
  throw new ConnectionFault(
    `${variable} must be an http:// or https:// address. Change it, or add the host to NO_PROXY.`,
    true,
  );
}

/** An entry is `*`, a domain with all below it, an address or a network, and may name a port. */
function covers(entry: string, { host, port }: Server): boolean {
  const [, name = entry, onlyPort = port] = /^([^:]+|\[.+\]):(\d+)$/.exec(entry) ?? [];
  if (Number(onlyPort) !== port) return false;
  if (name === '*') return true;
  if (isIP(host)) return isInNetwork(host, unbracketed(name));
  const domain = name.replace(/^\*?\./, '');
  return domain !== '' && `.${host.toLowerCase()}`.endsWith(`.${domain}`);
}

function isInNetwork(address: string, network: string): boolean {
  const [base = '', bits] = network.split('/');
  const [family, most] = isIP(base) === 6 ? (['ipv6', 128] as const) : (['ipv4', 32] as const);
  const length = Number(bits ?? most);
  if (isIP(base) !== isIP(address) || !/^\d+$/.test(bits ?? '0') || length > most) return false;
  const list = new BlockList();
  list.addSubnet(base, length, family);
  return list.check(address, family);
}

const unbracketed = (host: string) => host.replace(/^\[|\]$/g, '');
const isLoopback = (host: string) => /^(localhost|127(\.\d+){3}|::1)$/i.test(unbracketed(host));

function proxyRefusal({ variable }: Proxy, status: number): ConnectionFault {
  const remedy =
    status === 407
      ? 'Give it as http://USER:PASSWORD@HOST:PORT.'
      : 'Have it allow the host, or add the host to NO_PROXY.';
  const cause = `the proxy in ${variable} refused the connection (HTTP ${status}). ${remedy}`;
  return new ConnectionFault(cause, status < 500);
}

// Certificates.

interface Trust {
  options?: { secureContext: SecureContext };
  /** Why the file of authorities is of no use. Servers that do not need it are still reached. */
  problem?: string;
}

async function readTrust(caFile?: string): Promise<Trust> {
  if (!caFile) return {};
  try {
    const bundle = await readFile(caFile, 'utf8');
    if (!/-BEGIN (TRUSTED )?CERTIFICATE-/.test(bundle))
      return { problem: 'holds no certificate in PEM format' };
    // A list of authorities replaces Node's own, and those that it was started with.
    const extra = await readFile(process.env.NODE_EXTRA_CA_CERTS ?? '', 'utf8').catch(() => '');
    const ca = [...rootCertificates, extra, bundle].filter(Boolean);
    return { options: { secureContext: createSecureContext({ ca }) } };
  } catch (error) {
    return { problem: `cannot be read (${codeOf(error) ?? messageOf(error)})` };
  }
}

const UNTRUSTED = /SELF_SIGNED_CERT|^UNABLE_TO_(VERIFY_LEAF_SIGNATURE|GET_ISSUER_CERT)/;
const TLS_FAULTS: Partial<Record<string, string>> = {
  CERT_HAS_EXPIRED: 'Its certificate has expired. Renew it, or correct this machine’s clock.',
  CERT_NOT_YET_VALID: 'Its certificate is not valid yet. Correct this machine’s clock.',
  ERR_TLS_CERT_ALTNAME_INVALID:
    'Its certificate is for another name. Use the name that the certificate has.',
};

function explain(error: Error, { problem }: Trust, proxy?: Proxy): ConnectionFault | undefined {
  const code = codeOf(error) ?? '';
  const fault = (words: string, isLasting = true) =>
    new ConnectionFault(`${code}. ${words}`, isLasting);
  if (UNTRUSTED.test(code)) {
    const remedy = problem
      ? `The file that AWS_CA_BUNDLE or ca_bundle names ${problem}.`
      : 'Set AWS_CA_BUNDLE to a PEM file with that certificate, or its authority’s.';
    return fault(`Its certificate is self-signed, or from an unknown authority. ${remedy}`);
  }
  if (TLS_FAULTS[code]) return fault(TLS_FAULTS[code]);
  if (/wrong version number|packet length too long/.test(error.message))
    return fault('It does not speak TLS. Check its port, or begin its address with http://.');
  // With a proxy, this machine looks up and connects to nothing else.
  if (proxy && /^(ECONNREFUSED|ENOTFOUND|EAI_AGAIN|E(HOST|NET)UNREACH)$/.test(code))
    return fault(`The proxy in ${proxy.variable} cannot be reached.`, false);
  return undefined;
}
