import type { Action } from '../state/use-action.js';
import { ConfirmButton } from './dialog.js';

/** For an off-site destination that had copies and has none. */
export function StartOverButton({ action }: { action: Action }) {
  return (
    <div class="actions">
      <ConfirmButton
        verb="Start over there"
        title="Was the destination emptied on purpose?"
        action={action}
      >
        <p>
          A disk that is not mounted looks empty too, and a copy made there would lie on this
          machine. Go on only if the earlier copies are really gone.
        </p>
      </ConfirmButton>
    </div>
  );
}
