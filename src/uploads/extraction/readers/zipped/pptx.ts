import type { Reader } from '../../extract-text.js';
import { OFFICE_RULES } from './office-rules.js';
import { always, attribute, descendants, type Rules, textOf } from './xml-text.js';
import { ZippedDocument } from './zipped-document.js';

const PRESENTATION = 'ppt/presentation.xml';
const PARTS_AFTER_SLIDE = ['diagramData', 'notesSlide', 'comments'];

const SLIDE_RULES: Rules = {
  ...OFFICE_RULES,
  p: (_element, text) => text().trim().replace(/.+/s, '$& '),
  br: always(' '),
};

const ASIDE_RULES: Rules = {
  ...SLIDE_RULES,
  // A comment, as PowerPoint wrote it before 2021.
  text: (element) => `${element.textContent} `,
  // A page of notes also carries its number and the date.
  sp: (element, text) =>
    ['sldNum', 'dt'].includes(attribute(descendants(element, 'ph')[0], 'type') ?? '') ? '' : text(),
};

export const read: Reader = (bytes, { limits }) => {
  const file = new ZippedDocument(bytes, limits);
  const line = (part: string, rules: Rules) => textOf(file.xml(part), rules).trim();

  // The presentation gives the order: a slide that is moved may keep its file name.
  const parts = new Map(file.relationships(PRESENTATION).map(({ id, part }) => [id, part]));
  return descendants(file.xml(PRESENTATION), 'sldId')
    .flatMap((slide) => parts.get(slide.getAttribute('r:id') ?? '') ?? [])
    .map((slide) => {
      const asides = file.related(slide, PARTS_AFTER_SLIDE).map((part) => line(part, ASIDE_RULES));
      return [line(slide, SLIDE_RULES), ...asides].filter(Boolean).join('\n');
    })
    .filter(Boolean)
    .join('\n\n');
};
