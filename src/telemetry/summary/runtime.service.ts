import { Injectable } from '@nestjs/common';
import { AppConfig } from '../../platform/config/app-config.js';
import { badSetting } from '../../platform/config/load-config.js';
import { SettingsStore } from '../../platform/database/settings.store.js';
import { RUNTIME_IDS, type RuntimeId, RUNTIMES } from '../../platform/runtimes.js';
import { firstConfiguredRuntime, RUNTIME_SETTINGS } from './configured-runtime.js';
import { installedVersion } from './launch-directory.js';
import type { RuntimeDto } from './telemetry.dto.js';

const SDK_PACKAGES: Partial<Record<string, string>> = {
  anthropic: '@anthropic-ai/claude-agent-sdk',
  openai: 'openai',
};

@Injectable()
export class RuntimeService {
  private readonly named?: RuntimeId;

  constructor(
    private readonly config: AppConfig,
    private readonly settings: SettingsStore,
  ) {
    const { runtime } = config.telemetry;
    this.named = RUNTIME_IDS.find((id) => id === runtime?.toLowerCase());
    if (runtime && !this.named)
      throw badSetting(`RELAY_RUNTIME must be one of ${RUNTIME_IDS.join(', ')}`);
  }

  async describe(): Promise<RuntimeDto> {
    const { launchDirectory, variablesSet } = this.config.telemetry;
    const id =
      this.named ??
      firstConfiguredRuntime(await this.settings.read(RUNTIME_SETTINGS), variablesSet);
    if (!id) return { runtimeLabel: null, providerId: null, runtimeSdkVersion: null };
    const { label, providerId } = RUNTIMES[id];
    const sdk = SDK_PACKAGES[providerId];
    return {
      runtimeLabel: label,
      providerId,
      runtimeSdkVersion: sdk ? await installedVersion(launchDirectory, sdk) : null,
    };
  }
}
