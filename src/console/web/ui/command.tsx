import { commandText } from '../../../engine/policy/command-text.js';
import { useCell } from '../state/use-cell.js';

export type CommandWords = Parameters<typeof commandText>[0];

/** The text of a command for this Cell's host. It is empty until the Cell's directory is known. */
export function Command({ words }: { words: CommandWords }) {
  const cell = useCell();
  return <>{cell && commandText(words, cell.dataDir)}</>;
}
