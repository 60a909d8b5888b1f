import { api } from '../api/routes.js';
import { BundlesCard } from '../bundle/bundles.js';
import { ReceiptsCard } from '../bundle/receipts.js';
import { useQuery } from '../state/use-query.js';
import { Page } from '../ui/layout.js';

export function OffsitePage() {
  const recovery = useQuery(api.recovery.status());
  return (
    <Page
      title="Off-site"
      note="Encrypted copies that bring the whole Cell back after the loss of this machine."
    >
      <BundlesCard recovery={recovery} />
      {recovery.data && <ReceiptsCard {...recovery.data} />}
    </Page>
  );
}
