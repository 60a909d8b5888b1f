import { SetUpCard } from '../set-up/set-up-card.js';
import { useProgress } from '../set-up/use-progress.js';
import { Loaded } from '../ui/feedback.js';
import { Page } from '../ui/layout.js';

export function SetUpPage() {
  return (
    <Page
      title="Set-up and alerts"
      note="Where data and alerts go is chosen on the host, so that a stolen token cannot send them elsewhere."
    >
      <Loaded query={useProgress()}>{(progress) => <SetUpCard progress={progress} />}</Loaded>
    </Page>
  );
}
