import type { ListedDocument } from '../api/types.js';
import { Badge, type Tone } from '../ui/feedback.js';

const STATES = {
  Waiting: ['info', 'The file is stored, and waits for its turn to be read.'],
  Reading: ['info', 'Its text is being read. A scan takes a few seconds for each page.'],
  Searchable: ['good', 'A search finds it by its name and by its text.'],
  'Partly read': ['warn', 'Some of its text was not read. The line under its name says why.'],
  'Name only': ['plain', 'No text was read from it, so a search finds it by its name alone.'],
  Unreadable: ['warn', 'It is damaged, locked or past a limit. You can still download it.'],
} satisfies Record<string, [tone: Tone, meaning: string]>;

function stateOf({ status, extractedText, processingError }: ListedDocument): keyof typeof STATES {
  if (status === 'uploaded') return 'Waiting';
  if (status === 'processing') return 'Reading';
  if (status === 'error') return 'Unreadable';
  // Every picture has its size and format as text.
  if (!extractedText?.replace(/^Image: \d+x\d+\nFormat: \w+/, '')) return 'Name only';
  return processingError ? 'Partly read' : 'Searchable';
}

export function StateBadge(document: ListedDocument) {
  const state = stateOf(document);
  const [tone, meaning] = STATES[state];
  return (
    <span title={meaning}>
      <Badge tone={tone}>{state}</Badge>
    </span>
  );
}

export function StateLegend() {
  return (
    <details>
      <summary>What the states mean</summary>
      <dl class="document-states">
        {Object.entries(STATES).map(([state, [tone, meaning]]) => (
          <>
            <dt>
              <Badge tone={tone}>{state}</Badge>
            </dt>
            <dd>{meaning}</dd>
          </>
        ))}
      </dl>
    </details>
  );
}
