import { useEffect } from 'preact/hooks';
import { unlock } from '../state/session.js';
import { Notice } from '../ui/feedback.js';
import { Field, Form } from '../ui/form.js';
import { Brand } from './brand.js';

export function TokenPrompt({ refused }: { refused: boolean }) {
  // `autofocus` works only once for each page load.
  useEffect(() => document.querySelector('input')?.focus(), []);
  return (
    <main class="token-prompt card stack">
      <Brand />
      <h1>This Cell asks for its token</h1>
      <Form submit={{ children: 'Unlock' }} action={({ token = '' }) => unlock(token.trim())}>
        <Field
          label="API token"
          hint="RELAY_API_TOKEN, or one from “relay-ops token create”. It is kept in this tab only."
          name="token"
          type="password"
          required
          pattern="\s*[!-~]+\s*"
          title="Printable ASCII without spaces"
        />
        {refused && <Notice tone="bad">The server did not accept that token.</Notice>}
      </Form>
    </main>
  );
}
