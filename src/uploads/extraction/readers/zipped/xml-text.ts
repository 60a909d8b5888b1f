import type { Element, Node } from '@xmldom/xmldom';

/** Gives an element's text. `text` gives that of other nodes, by default of its children. */
export type Rule = (element: Element, text: (nodes?: Iterable<Node>) => string) => string;

/** By local name, since prefixes and namespaces vary. `#text` is the rule for bare text. */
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
