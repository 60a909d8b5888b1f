import type { SettingsGroup } from '../../engine/catalogue/settings-groups.js';
import { RUNTIME_IDS, type RuntimeId } from '../../platform/runtimes.js';

const setting = (key: string) => ({ key, fallback: '' });

export const RUNTIME_SETTINGS = {
  anthropicMethod: setting('auth.method'),
  anthropicKey: setting('auth.apiKey'),
  openaiMethod: setting('openai.authMethod'),
  openaiLoggedIn: setting('openai.oauthConnected'),
  openaiKey: setting('openai.authApiKey'),
  ollamaUrl: setting('ollama.baseUrl'),
  litellmUrl: setting('litellm.baseUrl'),
  lmstudioUrl: setting('lmstudio.baseUrl'),
} satisfies SettingsGroup<string>;

/** Judged by settings and variables alone: nothing is probed. */
export function firstConfiguredRuntime(
  settings: Record<keyof typeof RUNTIME_SETTINGS, string>,
  variablesSet: ReadonlySet<string>,
): RuntimeId | undefined {
  const either = (stored: string, variable: string) => stored !== '' || variablesSet.has(variable);
  const anthropicKey = either(settings.anthropicKey, 'ANTHROPIC_API_KEY');
  const openaiKey = either(settings.openaiKey, 'OPENAI_API_KEY');
  const claudeLogin =
    settings.anthropicMethod === 'oauth' ||
    (settings.anthropicMethod !== 'api_key' && variablesSet.has('CLAUDE_CODE_OAUTH_TOKEN'));

  const configured: Record<RuntimeId, boolean> = {
    'claude-code': claudeLogin || anthropicKey,
    'openai-codex-app-server':
      settings.openaiMethod === 'oauth' ? settings.openaiLoggedIn === 'true' : openaiKey,
    'anthropic-direct': anthropicKey,
    'openai-direct': openaiKey,
    ollama: either(settings.ollamaUrl, 'OLLAMA_HOST'),
    litellm: either(settings.litellmUrl, 'LITELLM_BASE_URL'),
    lmstudio: either(settings.lmstudioUrl, 'LMSTUDIO_BASE_URL'),
  };
  return RUNTIME_IDS.find((id) => configured[id]);
}
