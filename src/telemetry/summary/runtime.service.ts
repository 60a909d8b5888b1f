import { Injectable } from '@nestjs/common';
import { AppConfig } from '../../platform/config/app-config.js';
import { SettingsStore } from '../../platform/database/settings.store.js';
import { RUNTIMES } from '../../platform/runtimes.js';
import { firstConfiguredRuntime, RUNTIME_SETTINGS } from './configured-runtime.js';
import { installedVersion } from './launch-directory.js';
import type { RuntimeDto } from './telemetry.dto.js';

const SDK_PACKAGES: Partial<Record<string, string>> = {
  anthropic: '@anthropic-ai/claude-agent-sdk',
  openai: 'openai',
};

@Injectable()
export class RuntimeService {
  constructor(
    private readonly config: AppConfig,
    private readonly settings: SettingsStore,
  ) {}

  async describe(): Promise<RuntimeDto> {
    const { launchDirectory, runtime, variablesSet } = this.config.telemetry;
    const id =
      runtime ?? firstConfiguredRuntime(await this.settings.read(RUNTIME_SETTINGS), variablesSet);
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
