import { TextDecoder } from '@exodus/bytes/encoding.js';
import type { FieldsData } from '@kenjiuno/msgreader';
import PostalMime, { type Address, type Attachment, type Email } from 'postal-mime';
import { knownCharset } from '../../declared-charset.js';
import { visibleText } from './html.js';
import {
  type NestedFile,
  notifyOfPicture,
  type Reader,
  type ReaderContext,
  withAttachments,
} from './reader.js';
import { charsetOfCodePage, decodePart, UNDECODED } from './text.js';

// The parser uses the global decoder, and Node 20's loses the euro and quotes of Windows-1252.
Object.assign(globalThis, { TextDecoder });

interface Mail {
  headers: Record<string, string | undefined>;
  /** These are alternatives, such as plain text and HTML. */
  bodies: string[];
  files: NestedFile[];
}

function mailText({ headers, bodies, files }: Mail, context: ReaderContext): Promise<string> {
  const lines = Object.entries({
    ...headers,
    Attachments: files.map(({ name }) => name).join(', '),
  })
    .flatMap(([name, text]) => (text ? `${name}: ${text}` : []))
    .join('\n');
  if (lines.includes('\ufffd')) context.notify(UNDECODED);
  // Many senders put only "view this in a browser" into the plain alternative.
  const [body = ''] = bodies
    .map((text) => text.replace(/\r\n?/g, '\n').trim())
    .sort((a, b) => b.length - a.length);
  return withAttachments(`${lines}\n\n${body}`.trim(), files, context);
}

function mailbox(name?: string, address?: string): string | undefined {
  return name && address && name !== address ? `${name} <${address}>` : name || address;
}

const [LF, CR] = [0x0a, 0x0d];
const MAIL_HEADERS = ['from', 'to', 'subject', 'date', 'content-type'];
const SIGNATURE = /^application\/(x-)?(pkcs7|pgp)-signature$/;

/** The parser's result omits each part's charset, so that is read from its tree of parts. */
interface MimePart {
  childNodes: MimePart[];
  content: ArrayBuffer | null;
  contentType: { parsed: { value: string; params: { charset?: string } } };
}

const leavesOf = (part: MimePart): MimePart[] =>
  part.childNodes.length > 0 ? part.childNodes.flatMap(leavesOf) : [part];

const charsetOf = (part?: MimePart) => knownCharset(part?.contentType.parsed.params.charset ?? '');

/** Reads a mail, or a web page that was saved as one file (MHTML). */
export const readEml: Reader = async (bytes, context) => {
  // A forwarded mail is read as a nested file, so that it counts against the limits.
  const parser = new PostalMime({ forceRfc822Attachments: true });
  // The parser would take a mail with old Mac line ends for one header.
  const mail = await parser.parse(
    bytes.includes(LF) ? bytes : bytes.map((byte) => (byte === CR ? LF : byte)),
  );
  if (!mail.headers.some(({ key }) => MAIL_HEADERS.includes(key))) {
    throw new Error('it has none of the headers of a mail.');
  }
  const parts = leavesOf((parser as unknown as { root: MimePart }).root);
  const header = (name: string) => mail.headers.find(({ key }) => key === name)?.value;
  const isPage = /^multipart\/related/i.test(header('content-type') ?? '');
  for (const { related, mimeType, content } of mail.attachments)
    if (related && mimeType.startsWith('image/'))
      notifyOfPicture((content as ArrayBuffer).byteLength, context);
  const files = mail.attachments
    .filter((attachment) => !isDecoration(attachment, isPage))
    .map(({ filename, mimeType: type, content }) => ({
      name: filename ?? (type === 'message/rfc822' ? 'message.eml' : 'unnamed'),
      type,
      charset: charsetOf(parts.find((part) => part.content === content)),
      content: () => new Uint8Array(content as ArrayBuffer),
    }));
  const headers = {
    Subject: mail.subject,
    From: mail.from && shown([mail.from]),
    To: shown(mail.to),
    Cc: shown(mail.cc),
    Bcc: shown(mail.bcc),
    Date: header('date'),
  };
  return mailText({ headers, bodies: bodiesOf(mail, parts, context), files }, context);
};

/** Signatures, and the pictures and styles that the body refers to, are not attachments. */
function isDecoration({ mimeType, filename, related }: Attachment, isPage: boolean): boolean {
  if (SIGNATURE.test(mimeType) || (isPage && !filename)) return true;
  return related === true && mimeType.startsWith('image/');
}

function bodiesOf(mail: Email, parts: MimePart[], context: ReaderContext): string[] {
  const { text = '', html = '' } = mail;
  if (!(text + html).includes('\ufffd')) return [text, visibleText(html)];

  // The parser takes an undeclared charset for UTF-8, and cannot be told the document's.
  const decoded = (type: string) =>
    parts
      .filter((part) => part.contentType.parsed.value === type)
      .filter((part) => !mail.attachments.some(({ content }) => content === part.content))
      .map((part) => decodePart(new Uint8Array(part.content ?? []), charsetOf(part), context))
      .join('\n');
  return [decoded('text/plain'), visibleText(decoded('text/html'))];
}

function shown(addresses: Address[] = []): string {
  return addresses
    .flatMap((address) => address.group ?? [address])
    .map(({ name, address }) => mailbox(name, address))
    .join(', ');
}

/** Outlook stores strings that are not Unicode in one of these code pages. */
const ANSI_CODE_PAGE = /^(874|93[26]|949|950|125[0-8])$/;

/** Reads an item that Outlook saved: a mail, an appointment or a contact. */
export const readMsg: Reader = async (bytes, context) => {
  const { default: MsgReader } = (await import('@kenjiuno/msgreader')).default;
  const open = (ansiEncoding?: string) =>
    Object.assign(new MsgReader(new Uint8Array(bytes).buffer), { parserConfig: { ansiEncoding } });

  // The first pass finds the code page that the second needs.
  const { error, messageClass, messageCodepage, internetCodepage, ...first } = open().getFileData();
  if (error ?? !(messageClass ?? first.subject ?? first.body)) {
    throw new Error('it is not an Outlook item.');
  }
  const page = [messageCodepage, internetCodepage].find((n) => ANSI_CODE_PAGE.test(String(n)));
  const file = open(page ? `cp${page}` : (context.charset ?? 'cp1252'));
  const item = file.getFileData();

  const isInBody = ({ attachmentHidden, pidContentId }: FieldsData) =>
    attachmentHidden && pidContentId;
  const { attachments = [] } = item;
  for (const { contentLength = 0 } of attachments.filter(isInBody))
    notifyOfPicture(contentLength, context);
  const files = attachments
    .filter((attachment) => !isInBody(attachment))
    .map((attachment) => {
      const { innerMsgContent, fileName, fileNameShort, name = 'unnamed' } = attachment;
      // A signed mail keeps its body and attachments in one MIME file.
      const isSigned = attachment.attachMimeTag === 'multipart/signed';
      return {
        name: innerMsgContent ? `${name}.msg` : (fileName ?? fileNameShort ?? name),
        type: isSigned ? 'message/rfc822' : innerMsgContent ? undefined : attachment.attachMimeTag,
        content: () => file.getAttachment(attachment).content,
      };
    });
  const bodies = await msgBodies(item, context);
  return mailText({ headers: msgHeaders(item), bodies, files }, context);
};

function msgHeaders(item: FieldsData): Mail['headers'] {
  const list = (...texts: (string | undefined)[]) => texts.filter(Boolean).join(', ');
  const recipients = (type: string) =>
    (item.recipients ?? [])
      .filter(({ recipType = 'to' }) => recipType === type)
      .map(({ name, smtpAddress, email }) => mailbox(name, smtpAddress ?? email));
  return {
    Subject: item.subject,
    From: mailbox(item.senderName, item.senderSmtpAddress ?? item.senderEmail),
    To: list(...recipients('to')),
    Cc: list(...recipients('cc')),
    Bcc: list(...recipients('bcc')),
    Date: item.clientSubmitTime ?? item.messageDeliveryTime,
    Start: item.apptStartWhole,
    End: item.apptEndWhole,
    Location: item.apptLocation,
    Company: list(item.companyName, item.departmentName, item.title),
    Address: list(item.postalAddress, item.email1EmailAddress),
    Phone: list(item.businessTelephoneNumber, item.mobileTelephoneNumber, item.homeTelephoneNumber),
  };
}

async function msgBodies(item: FieldsData, context: ReaderContext): Promise<string[]> {
  const { body = '', bodyHtml = '', html, internetCodepage = 65001, compressedRtf } = item;
  if ((body + bodyHtml).includes('\ufffd')) context.notify(UNDECODED);
  const charset = knownCharset(charsetOfCodePage(internetCodepage));
  const page = visibleText(html ? decodePart(html, charset, context) : bodyHtml);
  if (body.trim() || page || !compressedRtf) return [body, page];

  const { decompressRTF } = await import('@kenjiuno/decompressrtf');
  const content = () => Uint8Array.from(decompressRTF([...compressedRtf]));
  return [await context.readNested({ name: 'body.rtf', content })];
}
