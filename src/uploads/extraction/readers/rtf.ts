import { Tokenize } from 'rtf-stream-parser';
import {
  joinDistinct,
  notifyOfPicture,
  type Reader,
  type ReaderContext,
  UNREAD_OBJECT,
} from './reader.js';
import { charsetOfCodePage, decodePart } from './text.js';

// The library's own text output refuses the font table that macOS writes, so only its tokens are used.

interface Token {
  type: number;
  word?: string;
  param?: number;
  data?: Buffer;
}

const [GROUP_START, GROUP_END] = [0, 1];

/** A group inherits this state from the group around it. */
interface Group {
  hidden: boolean;
  font?: number;
  /** Each Unicode character is followed by this many fallback characters for old readers. */
  fallbackLength: number;
  /** Section 0 is the body, and each footnote, header or comment gets a later one. */
  section: number;
  /** A list item's label is collected here, since only the whole tells a number from a bullet. */
  label?: { text: string };
  picture?: { bytes: number };
}

const words = (list: string) => new Set(list.split(/\s+/));
const HIDDEN = words(`* fonttbl colortbl stylesheet info pict objdata fldinst nonshppict
  sp xe tc deleted`);
/** The text of these groups is put after the body, even if they are marked as optional. */
const TRAILING_GROUPS =
  words(`footnote annotation shptxt dptxbxtext header headerl headerr headerf footer footerl
  footerr footerf`);

// prettier-ignore
const CHARACTERS = new Map(Object.entries({
  par: '\n', line: '\n', row: '\n', nestrow: '\n', page: '\n', sect: '\n', '\n': '\n', '\r': '\n',
  tab: '\t', cell: '\t', nestcell: '\t', '~': '\u00a0', emspace: ' ', enspace: ' ', qmspace: ' ',
  _: '-', endash: '–', emdash: '—', bullet: '•', lquote: '‘', rquote: '’', ldblquote: '“',
  rdblquote: '”', '{': '{', '}': '}', '\\': '\\',
}));

// prettier-ignore
const CODE_PAGE_OF_FONT_CHARSET: Record<number, number> = {
  77: 10000, 128: 932, 129: 949, 134: 936, 136: 950, 161: 1253, 162: 1254, 163: 1258, 177: 1255,
  178: 1256, 186: 1257, 204: 1251, 222: 874, 238: 1250,
};

/** A list's label counts unless it is a bullet, which a symbol font stores as any one letter. */
const LIST_NUMBER = /[\dA-Z]|\p{L}[\p{L}.)]/u;

export const read: Reader = async (bytes, context) => {
  const start = bytes.subarray(0, 16).indexOf('{\\rtf');
  if (start < 0) throw new Error('it does not start with {\\rtf.');
  const document = new RtfText(context);
  for await (const token of new Tokenize().end(bytes.subarray(start))) {
    document.take(token as Token);
    if (document.isComplete) return document.toString();
  }
  throw new Error('it is cut off.');
};

class RtfText {
  private readonly texts = [''];
  isComplete = false;
  private group: Group = { hidden: false, fallbackLength: 1, section: 0 };
  private readonly outerGroups: Group[] = [];
  private readonly codePageOfFont = new Map<number | undefined, number | undefined>();
  private codePage = 1252;
  private defaultFont?: number;
  /** Bytes are collected before decoding, because one character may take several escapes. */
  private undecoded: Buffer[] = [];
  private toSkip = 0;

  constructor(private readonly context: ReaderContext) {}

  take({ type, word, param, data }: Token): void {
    const { picture } = this.group;
    if (data && picture) {
      picture.bytes += word === 'bin' ? data.length : data.length / 2;
      notifyOfPicture(picture.bytes, this.context);
    }
    if (data && word !== 'bin') {
      if (!this.group.hidden) this.undecoded.push(data.subarray(this.toSkip));
      this.toSkip = Math.max(0, this.toSkip - data.length);
      return;
    }
    this.decode();
    this.toSkip = 0;
    if (type === GROUP_START) this.enterGroup();
    else if (type === GROUP_END) this.leaveGroup();
    else this.applyControlWord(word ?? '', param);
  }

  toString(): string {
    const texts = this.texts.map((text) => text.replaceAll('\t\n', '\n').trim());
    return joinDistinct(texts, '\n\n');
  }

  private enterGroup(): void {
    this.outerGroups.push(this.group);
    this.group = { ...this.group };
  }

  private leaveGroup(): void {
    const { label } = this.group;
    this.group = this.outerGroups.pop() ?? this.group;
    if (label && !this.group.label && LIST_NUMBER.test(label.text))
      this.write(`${label.text.trim()} `);
    this.isComplete = this.outerGroups.length === 0;
  }

  private applyControlWord(word: string, param?: number): void {
    const { group } = this;
    if (word === 'pict') group.picture = { bytes: 0 };
    if (HIDDEN.has(word) && param !== 0) group.hidden = true;
    else if (TRAILING_GROUPS.has(word)) this.startSection();
    else if (word === 'listtext' || word === 'pntext') group.label = { text: '' };
    else if (word === 'objemb') this.context.notify(UNREAD_OBJECT);
    else if (word === 'ansicpg') this.codePage = param ?? this.codePage;
    else if (word === 'mac') this.codePage = 10000;
    else if (word === 'deff') this.defaultFont = param;
    else if (word === 'f' || word === 'plain') group.font = param;
    else if (word === 'fcharset') {
      this.codePageOfFont.set(group.font, CODE_PAGE_OF_FONT_CHARSET[param ?? 0]);
    } else if (word === 'uc') group.fallbackLength = param ?? 1;
    else if (word === 'u') {
      this.write(String.fromCharCode(param ?? 0));
      this.toSkip = group.fallbackLength;
    } else this.write(CHARACTERS.get(word) ?? '');
  }

  private startSection(): void {
    Object.assign(this.group, { hidden: false, section: this.texts.push('') - 1 });
  }

  private decode(): void {
    if (this.undecoded.length === 0) return;
    const page = this.codePageOfFont.get(this.group.font ?? this.defaultFont) ?? this.codePage;
    // A bullet's byte need not be a character of its code page.
    const context = this.group.label ? { charset: null, notify: () => undefined } : this.context;
    this.write(decodePart(Buffer.concat(this.undecoded), charsetOfCodePage(page), context));
    this.undecoded = [];
  }

  private write(text: string): void {
    const { hidden, section, label } = this.group;
    if (hidden) return;
    if (label) label.text += text;
    else this.texts[section] = (this.texts[section] ?? '') + text;
  }
}
