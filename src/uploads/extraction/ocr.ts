import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { hasCode, messageOf, unless } from '../../engine/base/errors.js';

/** OCR stops early, so that a long scan keeps the pages that were read. */
const SHARE_OF_TIME = 0.85;

/** A result holds the picture's text, or a sentence that says why it was not read. */
type OcrResult = { text: string } | { reason: string };

/** Reads the pictures of one document, within what is left of its time and memory. */
export class Ocr {
  /** This is undefined until a picture is read, and empty if tesseract or a language is missing. */
  languagesUsed?: string;
  private readonly deadline: number;
  private installed?: Promise<string[] | null>;

  constructor(
    private readonly languages: string,
    private readonly limits: { seconds: number; memoryMegabytes: number },
  ) {
    this.deadline = performance.now() + limits.seconds * 1000 * SHARE_OF_TIME;
  }

  /** @param draw Is called only if the picture can be read. */
  async read(draw: () => Buffer | Promise<Buffer>): Promise<OcrResult> {
    const outOfTime = { reason: `OCR did not get there in ${this.limits.seconds} seconds.` };
    this.languagesUsed ??= '';
    try {
      const missing = missingFor(this.languages, await (this.installed ??= installedLanguages()));
      if (missing) return { reason: `To read it by OCR, install ${missing}.` };
      this.languagesUsed = this.languages;
      if (this.isOutOfTime()) return outOfTime;

      const picture = await draw();
      const milliseconds = Math.max(1, this.millisecondsLeft());
      const megabytes = this.limits.memoryMegabytes - residentMegabytes();
      return { text: await recognise(picture, this.languages, { milliseconds, megabytes }) };
    } catch (error) {
      if (this.isOutOfTime()) return outOfTime;
      return { reason: `OCR failed: ${messageOf(error).slice(0, 200).replace(/\.$/, '')}.` };
    }
  }

  isOutOfTime(): boolean {
    return this.millisecondsLeft() <= 0;
  }

  private millisecondsLeft(): number {
    return this.deadline - performance.now();
  }
}

const run = promisify(execFile);

const LISTING_TIMEOUT_MS = 30_000;

/** Tesseract takes any other input for a list of files and addresses to open. */
const PICTURE_SIGNATURE = /^(\x89PNG\r\n.\n|\xff\xd8|GIF8[79]a|RIFF.{4}WEBP|II\*\0|MM\0\*|BM)/s;

/** Only a shell can set these limits. The limit on CPU time also ends an orphaned tesseract. */
const WITHIN_LIMITS = 'ulimit -v "$1" 2>/dev/null; ulimit -t "$2"; shift 2; exec tesseract "$@"';

/** Returns null if tesseract is not installed. */
export async function installedLanguages(): Promise<string[] | null> {
  try {
    const { stdout } = await run('tesseract', ['--list-langs'], { timeout: LISTING_TIMEOUT_MS });
    // `osd` is no language: it finds which way up a page is.
    return stdout.split('\n').filter((line) => /^[\w/-]+$/.test(line) && line !== 'osd');
  } catch (error) {
    if (hasCode(error, 'ENOENT', 'EACCES')) return null;
    throw error;
  }
}

/** Names what must be installed before `languages`, such as `eng+deu`, can be read. */
export function missingFor(languages: string, installed: string[] | null): string | undefined {
  if (!installed) return 'the program tesseract (Debian: tesseract-ocr)';
  const missing = languages.split('+').find((language) => !installed.includes(language));
  if (missing === undefined) return undefined;
  return `tesseract’s language ${missing} (Debian: tesseract-ocr-${missing.replaceAll('_', '-')})`;
}

interface ProcessLimits {
  milliseconds: number;
  megabytes: number;
}

export async function recognise(
  picture: Buffer,
  languages: string,
  { milliseconds, megabytes }: ProcessLimits,
): Promise<string> {
  if (!PICTURE_SIGNATURE.test(picture.toString('latin1', 0, 12))) {
    throw new Error('it takes only PNG, JPEG, GIF, WebP, TIFF and BMP');
  }
  const limits = [megabytes * 1024, milliseconds / 1000 + 1].map((n) => String(Math.ceil(n)));
  // Page segmentation mode 1 detects and corrects a page's rotation.
  const options = ['stdin', 'stdout', '-l', languages, '--psm', '1'];
  const running = run('/bin/sh', ['-c', WITHIN_LIMITS, 'sh', ...limits, ...options], {
    env: { ...process.env, OMP_THREAD_LIMIT: '1' },
    timeout: Math.ceil(milliseconds),
    killSignal: 'SIGKILL',
    maxBuffer: 16 * 2 ** 20,
  });
  // If the program ends before it has read the picture, its exit says why.
  running.child.stdin?.on('error', () => undefined).end(picture);
  try {
    return (await running).stdout.replaceAll('\f', '\n').trim();
  } catch (cause) {
    const { stderr = '' } = cause as { stderr?: string };
    const tooLarge = /alloc/i.test(stderr);
    const reason = tooLarge ? 'it needs too much memory' : stderr.trim().split('\n')[0];
    throw new Error(reason || 'tesseract ended without an answer', { cause });
  }
}

/** A Cell that is set apart from its neighbours sees no `/proc`, and there only the peak is known. */
export function residentMegabytes(): number {
  const bytes = unless(['ENOENT', 'EACCES'], () => process.memoryUsage.rss());
  return (bytes ?? process.resourceUsage().maxRSS * 1024) / 2 ** 20;
}
