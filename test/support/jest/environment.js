import { createRequire } from 'node:module';
import { TestEnvironment } from 'jest-environment-node';
import { useBarePath } from './bare-path.js';

/** Opens the way out of Jest's sandbox that `built-program.js` takes, and empties the PATH. */
export default class Environment extends TestEnvironment {
  async setup() {
    await super.setup();
    this.global.requireOutside = createRequire(import.meta.url);
    // What a test reads or changes here, the program must see too.
    Object.assign(this.global, { Date, outside: globalThis });
    this.global.process.env = process.env;
    // This machine's own proxy and AWS settings must not lead a test's requests anywhere.
    for (const name of Object.keys(process.env))
      if (/^(AWS_(?!SDK_JS_)|(https?|no)_proxy$)/i.test(name)) delete process.env[name];
    process.env.AWS_EC2_METADATA_DISABLED = 'true';
    this.global.barePath = this.barePath = useBarePath();
  }

  async teardown() {
    this.barePath?.restore();
    await super.teardown();
  }
}
