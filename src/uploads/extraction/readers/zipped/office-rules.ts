import type { Element } from '@xmldom/xmldom';
import { attribute, children, type Rule, type Rules } from './xml-text.js';

/** A setting of a piece of an equation, such as a delimiter's `begChr`. */
function setting(element: Element, name: string): string | undefined {
  const [settings] = children(element, `${element.localName}Pr`);
  return attribute(settings && children(settings, name)[0], 'val');
}

const grouped = (term: string) => (/^[\p{L}\p{N}.]*$/u.test(term) ? term : `(${term})`);

const after =
  (sign: string): Rule =>
  (_element, text) =>
    text().replace(/.+/s, (term) => sign + grouped(term));

const joined =
  (name: string, separator: string): Rule =>
  (element, text) =>
    children(element, name)
      .map((child) => text([child]))
      .join(separator);

/** An equation on one line, as it would be typed: `(a+b)/2`, `x^2`. */
const EQUATION_RULES: Rules = {
  num: after(''),
  den: after('/'),
  sup: after('^'),
  sub: after('_'),
  lim: after('_'),
  deg: (_element, text) => text().replace(/.+/s, '[$&]'),
  rad: (element, text) => `√${text(children(element, 'deg'))}(${text(children(element, 'e'))})`,
  fName: (_element, text) => `${text()} `,
  nary(element, text) {
    const bounds = text([...children(element, 'sub'), ...children(element, 'sup')]);
    return `${setting(element, 'chr') ?? '∫'}${bounds} ${text(children(element, 'e'))}`;
  },
  d(element, text) {
    const terms = joined('e', setting(element, 'sepChr') ?? '|')(element, text);
    return (setting(element, 'begChr') ?? '(') + terms + (setting(element, 'endChr') ?? ')');
  },
  mr: (element, text) => `${joined('e', ', ')(element, text)}; `,
  eqArr: joined('e', '; '),
  oMathPara: joined('oMath', '\n'),
};

/** What DOCX and PPTX have in common. A change of style splits a word into runs, which join. */
export const OFFICE_RULES: Rules = {
  ...EQUATION_RULES,
  t: (element) => element.textContent ?? '',
  // Both hold the same content, for new and for old programs.
  AlternateContent: (element, text) =>
    text(children(element, 'Choice').slice(0, 1)) || text(children(element, 'Fallback')),
};
