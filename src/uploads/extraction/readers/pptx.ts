import { posix } from 'node:path';
import { DOMParser, type Element } from '@xmldom/xmldom';
import { strFromU8, unzipSync } from 'fflate';
import type { Reader } from '../extract-text.js';
import { assertModestPackage } from './office-package.js';

export const read: Reader = (bytes, limits) => {
  assertModestPackage(bytes, limits);
  const parts = unzipSync(bytes, {
    filter: ({ name }) => /^ppt\/(slides\/|(_rels\/)?presentation\.xml)/.test(name),
  });
  const elements = (part: string, name: string): Element[] => {
    const xml = parts[posix.resolve('/ppt', part).slice(1)];
    if (!xml) throw new Error(`it has no part ${part}.`);
    return [
      ...new DOMParser()
        .parseFromString(strFromU8(xml), 'text/xml')
        .getElementsByTagNameNS('*', name),
    ];
  };

  // The presentation gives the order: a slide that is moved may keep its file name.
  const slides = elements('presentation.xml', 'sldId').filter((id) => id.hasAttribute('r:id'));
  const targets = new Map(
    elements('_rels/presentation.xml.rels', 'Relationship').map((link) => [
      link.getAttribute('Id'),
      link.getAttribute('Target'),
    ]),
  );
  return slides
    .map((slide) => elements(targets.get(slide.getAttribute('r:id')) ?? '', 'p'))
    .map((paragraphs) => paragraphs.map(textOf).filter(Boolean).join(' '))
    .filter(Boolean)
    .join('\n\n');
};

/** A change of style splits a word into runs, so only breaks and paragraphs part words. */
function textOf(paragraph: Element): string {
  return [...paragraph.getElementsByTagName('*')]
    .map(({ localName, textContent }) => {
      if (localName === 'br') return ' ';
      return localName === 't' ? textContent : '';
    })
    .join('')
    .trim();
}
