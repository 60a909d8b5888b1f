/** A message of the server's, with the command that it may end in set apart. */
export function Prose({ text }: { text: string }) {
  const [, words = text, command] = /^(.*: )(relay-ops [a-z].*)$/s.exec(text) ?? [];
  return (
    <>
      {words}
      {command && <code class="command">{command}</code>}
    </>
  );
}
