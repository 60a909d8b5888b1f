import { isUtf8 } from 'node:buffer';
import { posix } from 'node:path';
import { unescape } from 'node:querystring';
import { DOMParser, type Element, type Node } from '@xmldom/xmldom';
import { unzipSync } from 'fflate';
import { knownCharset } from '../../declared-charset.js';
import { notifyOfPicture, type ReaderContext } from './reader.js';
import { decodePart } from './text.js';

export interface Relationship {
  id: string;
  /** The kind is the last segment of the relationship's type, such as `header`. */
  kind: string;
  part: string;
}

/** A thumbnail or a cover shows nothing that the text lacks. */
const PICTURE = /^(?!.*(thumbnail|cover)).*\.(png|jpe?g|gif|tiff?|bmp|webp)$/i;

/** Office, OpenDocument and EPUB files are zips of parts, whose names ignore letter case. */
export class ZippedDocument {
  private readonly storedNames = new Map<string, string>();

  /** The check trusts the sizes that the zip declares. The memory limit stops a zip that lies. */
  constructor(
    private readonly zip: Buffer,
    private readonly context: ReaderContext,
  ) {
    if (zip.length === 0) throw new Error('it is empty.');
    if (!isZip(zip)) {
      throw new Error('it is protected by a password, or is in another format.');
    }
    let unpacked = 0;
    unzipSync(zip, {
      filter: ({ name, originalSize }) => {
        this.storedNames.set(name.toLowerCase().replaceAll('\\', '/'), name);
        if (/\.(xml|rels|x?html?)$|^xl\/.*\.bin$/i.test(name)) unpacked += originalSize;
        if (PICTURE.test(name)) notifyOfPicture(originalSize, context);
        return false;
      },
    });
    context.countUnpacked(unpacked);
    if (this.isEncryptedOpenDocument()) throw new Error('it is protected by a password.');
  }

  has(part: string): boolean {
    return this.storedNames.has(part.toLowerCase());
  }

  bytes(part: string): Uint8Array {
    const stored = this.storedNames.get(part.toLowerCase());
    const [bytes] = Object.values(unzipSync(this.zip, { filter: ({ name }) => name === stored }));
    if (!bytes) throw new Error(`it has no part ${posix.basename(part)}.`);
    return bytes;
  }

  source(part: string): string {
    return decodeXml(this.bytes(part), this.context);
  }

  xml(part: string): Element {
    return parseXml(this.source(part));
  }

  /**
   * Lists what a part of an Office file refers to. The empty name stands for the package itself.
   */
  relationships(part: string): Relationship[] {
    const list = posix.join(posix.dirname(part), '_rels', `${posix.basename(part)}.rels`);
    if (!this.has(list)) return [];
    return descendants(this.xml(list), 'Relationship').map((link) => ({
      id: link.getAttribute('Id') ?? '',
      kind: posix.basename(link.getAttribute('Type') ?? ''),
      part: resolvePart(part, link.getAttribute('Target') ?? ''),
    }));
  }

  /** Maps the id of each link in `part` to the part that it names, if the file holds that. */
  targets(part: string): Map<string | undefined, string> {
    const links = this.relationships(part).filter((link) => this.has(link.part));
    return new Map(links.map((link) => [link.id, link.part]));
  }

  /** Lists the parts of the given kinds that `part` refers to, in the order of `kinds`. */
  related(part: string, kinds: string[]): string[] {
    const links = this.relationships(part).filter((link) => this.has(link.part));
    return kinds.flatMap((kind) => links.filter((link) => link.kind === kind).map((l) => l.part));
  }

  private isEncryptedOpenDocument(): boolean {
    const manifest = 'META-INF/manifest.xml';
    return this.has(manifest) && descendants(this.xml(manifest), 'encryption-data').length > 0;
  }
}

export const isZip = (bytes: Buffer) => bytes.toString('latin1', 0, 2) === 'PK';

export function decodeXml(bytes: Uint8Array, context: ReaderContext): string {
  const prolog = Buffer.from(bytes.subarray(0, 100)).toString('latin1');
  // A declaration that reads as ASCII is not in UTF-16, whatever it says.
  const [, declared] = /^<\?xml[^>]*encoding=["'](?!utf-16)([\w-]+)/i.exec(prolog) ?? [];
  const own = knownCharset(declared ?? '') ?? (isUtf8(bytes) ? 'utf-8' : null);
  return decodePart(bytes, own, context).trimStart();
}

export function parseXml(source: string): Element {
  const root = new DOMParser().parseFromString(source, 'text/xml').documentElement;
  if (!root) throw new Error('its markup is empty.');
  return root;
}

/** Resolves a link inside the part `from` to the name of a part. */
export function resolvePart(from: string, address: string): string {
  return posix.resolve('/', posix.dirname(from), unescape(address.replace(/#.*/s, ''))).slice(1);
}

/**
 * A rule returns an element's text. Its `text` callback converts other nodes, by default the
 * element's children.
 */
export type Rule = (element: Element, text: (nodes?: Iterable<Node>) => string) => string;

/** Rules are keyed by local name, since prefixes vary. `#text` is the rule for text nodes. */
export type Rules = Record<string, Rule>;

export const omit: Rule = () => '';
export const always =
  (text: string): Rule =>
  () =>
    text;

/** An element without a rule gives the text of its children, so that nothing unknown is lost. */
export function textOf(node: Node, rules: Rules): string {
  const text = (nodes: Iterable<Node> = node.childNodes) =>
    Array.from(nodes, (child) => textOf(child, rules)).join('');
  const name = node.localName ?? node.nodeName;
  const rule = Object.hasOwn(rules, name) ? rules[name] : undefined;
  return rule ? rule(node as Element, text) : text();
}

export function descendants(element: Element, name: string): Element[] {
  return [...element.getElementsByTagNameNS('*', name)];
}

export function children(element: Element, name: string): Element[] {
  return [...element.childNodes].filter((child) => child.localName === name) as Element[];
}

export function attribute(element: Element | undefined, name: string): string | undefined {
  return [...(element?.attributes ?? [])].find(({ localName }) => localName === name)?.value;
}
