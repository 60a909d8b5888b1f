import { api } from '../api/routes.js';
import { vaultsApi } from '../api/vaults.js';
import { BundlesCard } from '../bundle/bundles.js';
import { ReceiptsCard } from '../bundle/receipts.js';
import { useQuery } from '../state/use-query.js';
import { Loaded } from '../ui/feedback.js';
import { Page } from '../ui/layout.js';
import { VaultCards, VaultDetail } from '../vault/vaults.js';

/** @param id A vault's name. */
export function OffsitePage({ id }: { id?: string }) {
  const vaults = useQuery(vaultsApi.list(), () => 10_000);
  const recovery = useQuery(api.recovery.status());
  const vault = vaults.data?.vaults.find(({ name }) => name === id);
  if (vault) return <VaultDetail {...vault} />;
  return (
    <Page
      title="Off-site"
      note="Encrypted copies that bring the whole Cell back after the loss of this machine."
    >
      <Loaded query={vaults}>{(list) => <VaultCards {...list} />}</Loaded>
      <BundlesCard recovery={recovery} />
      {recovery.data && <ReceiptsCard {...recovery.data} />}
    </Page>
  );
}
