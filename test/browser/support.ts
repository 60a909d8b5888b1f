import { readFileSync } from 'node:fs';
import { afterAll, afterEach, beforeAll, expect } from '@jest/globals';
import { type Browser, chromium, type Locator, type Page } from 'playwright-core';
import { cleanUp } from '../support/cleanup.js';
import type { Http } from '../support/http.js';
import { describeWithProgram } from '../support/optional.js';
import { findProgram } from '../support/programs.js';

const OFFLINE_FLAGS = [
  '--disable-background-networking',
  '--disable-component-update',
  '--disable-sync',
  '--disable-gpu',
  '--disable-quic',
  '--no-first-run',
];

/** Would show an image and run a script, if it were ever taken for markup. */
export const MARKUP = '<img src=x onerror="alert(1)"> & <b>Größe</b>';

let browser: Browser;
const faults: string[] = [];

/** Each test also fails on a script error, a breach of the policy or a request to another origin. */
export function describeInChromium(name: string, tests: () => void): void {
  describeWithProgram('chromium')(name, () => {
    beforeAll(async () => {
      const executablePath = findProgram('chromium');
      browser = await chromium.launch({
        executablePath,
        args: OFFLINE_FLAGS,
        ignoreDefaultArgs: ['--disable-back-forward-cache'],
      });
    });
    afterAll(() => browser?.close());
    afterEach(() => expect(faults.splice(0)).toEqual([]));
    tests();
  });
}

/** The console as a user finds it: by roles and by text. */
export class ConsolePage {
  constructor(readonly page: Page) {}

  button = (name: string, within: Page | Locator = this.page) =>
    within.getByRole('button', { name, exact: true });
  row = (text: string) => this.page.getByRole('row').filter({ hasText: text });
  region = (name: string) => this.page.getByRole('region', { name, exact: true });

  get dialog() {
    return this.page.getByRole('dialog');
  }

  press = (name: string, within?: Locator) => this.button(name, within).click();
  fill = (label: string, text: string, within: Page | Locator = this.page) =>
    within.getByLabel(label, { exact: true }).fill(text);
  follow = (name: string) => this.page.getByRole('link', { name, exact: true }).click();

  /** Fails unless the text appears. */
  sees = (text: string | RegExp, within: Page | Locator = this.page) =>
    within.getByText(text).first().waitFor();
  seesNo = (text: string) => this.page.getByText(text).first().waitFor({ state: 'detached' });

  /** As on coming back to the tab. */
  refresh = () => this.page.evaluate(() => document.dispatchEvent(new Event('visibilitychange')));

  async download(buttonName: string) {
    const [file] = await Promise.all([this.page.waitForEvent('download'), this.press(buttonName)]);
    const path = await file.path();
    return { name: file.suggestedFilename(), path, text: readFileSync(path, 'utf8') };
  }

  async choose(buttonName: string, files) {
    const [chooser] = await Promise.all([
      this.page.waitForEvent('filechooser'),
      this.press(buttonName),
    ]);
    await chooser.setFiles(files);
  }
}

export async function openConsole(
  cell: { http: Http },
  route = '',
  options = {},
): Promise<ConsolePage> {
  const page = await browser.newPage({ locale: 'en-US', ...options });
  cleanUp(() => page.close());
  page.setDefaultTimeout(45_000);
  const origin = cell.http.url;
  page.on('pageerror', (error) => faults.push(error.message));
  page.on('console', (message) => {
    // Chromium also logs each refused request, which the tests provoke.
    if (message.type() === 'error' && !message.text().startsWith('Failed to load resource'))
      faults.push(message.text());
  });
  page.on('request', (request) => {
    if (new URL(request.url()).origin !== origin) faults.push(`requested ${request.url()}`);
  });
  await page.goto(`${origin}/#/${route}`);
  return new ConsolePage(page);
}
