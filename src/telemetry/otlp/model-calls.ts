import type { UsageEntry } from '../../platform/database/entities/usage-entry.entity.js';
import { MAX_AMOUNT, MAX_NAME_LENGTH } from '../limits.js';

export type Attributes = Record<string, unknown>;

/** Relay shows a runtime that it does not know by its id, and leaves it out of its budgets. */
const RUNTIME_ID = 'opentelemetry';

const MODEL_CALLS = ['chat', 'text_completion', 'generate_content', 'embeddings'];
/** The usage on these spans is the total of the calls below them, which may lack its cost. */
const TOTALS = ['invoke_agent', 'invoke_workflow'];
const NOT_MODEL_CALLS = [...TOTALS, 'create_agent', 'execute_tool', 'retrieval'];

/** The GenAI conventions' present name comes first, then their earlier ones. */
const TOKENS = {
  inputTokens: ['input_tokens', 'prompt_tokens'],
  outputTokens: ['output_tokens', 'completion_tokens'],
  cacheReadTokens: ['cache_read.input_tokens', 'cache_read_input_tokens'],
  cacheWriteTokens: [
    'cache_write.input_tokens',
    'cache_creation.input_tokens',
    'cache_creation_input_tokens',
  ],
  reasoningTokens: ['reasoning.output_tokens', 'reasoning_tokens'],
};

/** The conventions have no cost, so these are the names that senders use. */
const COSTS = [
  'gen_ai.usage.cost.amount',
  'gen_ai.usage.cost',
  'gen_ai.cost.total_cost',
  'operation.cost',
];

export function nameIn(attributes: Attributes, ...keys: string[]): string | undefined {
  return keys
    .map((key) => attributes[key])
    .find((value): value is string => typeof value === 'string' && value.trim() !== '')
    ?.slice(0, MAX_NAME_LENGTH);
}

function amountIn(attributes: Attributes, keys: string[], scale = 1): number | undefined {
  return keys
    .map((key) => attributes[key])
    .map((value) => (typeof value === 'string' && value.trim() ? Number(value) : value))
    .map((value) => (typeof value === 'number' && value >= 0 ? Math.round(value * scale) : NaN))
    .find((amount) => amount <= MAX_AMOUNT);
}

export interface CallFacts extends Pick<UsageEntry, 'id' | 'taskId' | 'startedAt' | 'finishedAt'> {
  traceId: string;
  spanId: string;
  failed: boolean;
}

/** Returns the usage of a model call, or the cost of an agent's span. Cache and reasoning tokens are parts of input and output. */
export function usageOf(attributes: Attributes, facts: CallFacts): UsageEntry | undefined {
  const operation = nameIn(attributes, 'gen_ai.operation.name') ?? '';
  const tokens = (kind: keyof typeof TOKENS) =>
    NOT_MODEL_CALLS.includes(operation)
      ? undefined
      : amountIn(
          attributes,
          TOKENS[kind].map((name) => `gen_ai.usage.${name}`),
        );
  const [input, output] = [tokens('inputTokens'), tokens('outputTokens')];
  const hasTokens = (input ?? output) !== undefined;
  const currency = nameIn(attributes, 'gen_ai.usage.cost.currency')?.toUpperCase() ?? 'USD';
  const cost = currency === 'USD' ? amountIn(attributes, COSTS, 1e6) : undefined;
  const isCall = hasTokens || MODEL_CALLS.includes(operation);
  if (!isCall && (cost === undefined || !TOTALS.includes(operation))) return undefined;

  const isWhole = input !== undefined && (output !== undefined || operation === 'embeddings');
  const isMeasured = hasTokens || cost !== undefined;
  const { traceId, spanId, failed, ...row } = facts;
  // Relay gives this status to a completed run that has tokens and no price.
  const completed = hasTokens && cost === undefined ? 'unknown_pricing' : 'completed';
  return {
    ...row,
    workflowId: null,
    scheduleId: null,
    projectId: null,
    customerId: null,
    activityType: 'task_run',
    runtimeId: RUNTIME_ID,
    providerId: nameIn(attributes, 'gen_ai.provider.name', 'gen_ai.system') ?? 'unknown',
    modelId: nameIn(attributes, 'gen_ai.response.model', 'gen_ai.request.model') ?? null,
    status: failed ? 'failed' : completed,
    inputTokens: input ?? null,
    outputTokens: output ?? null,
    totalTokens: hasTokens ? (input ?? 0) + (output ?? 0) : null,
    costMicros: cost ?? null,
    pricingVersion: cost === undefined ? null : `runtime-reported:${RUNTIME_ID}`,
    usageCompleteness: isWhole ? 'complete' : isMeasured ? 'partial' : 'unavailable',
    usageSource: RUNTIME_ID,
    usageDetails: JSON.stringify({
      traceId,
      spanId,
      operation: operation || undefined,
      cacheReadTokens: tokens('cacheReadTokens'),
      cacheWriteTokens: tokens('cacheWriteTokens'),
      reasoningTokens: tokens('reasoningTokens'),
    }),
  };
}
