import { z } from 'zod';
import { kebabId, mapping } from '../../platform/definitions/fields.js';

export const API_VERSION = '0.46';
export const SUPPORTED_API_VERSIONS = [API_VERSION, '0.45'];
export const CAPABILITIES = ['fs', 'net', 'child_process', 'env'];

const common = {
  id: kebabId,
  version: z.string().regex(/^\d+\.\d+\.\d+$/, 'must be three numbers, such as 1.0.0'),
  // Without quotes, YAML reads it as a number.
  apiVersion: z.preprocess(
    (value) => (typeof value === 'number' ? String(value) : value),
    z.string().regex(/^\d+\.\d+$/, `must be two numbers, such as "${API_VERSION}"`),
  ),
  name: z.string().optional(),
  description: z.string().optional(),
  author: z.string().optional(),
  tags: z.array(z.string()).optional(),
  origin: z.enum(['ainative-internal', 'third-party']).optional(),
  // Relay's scaffold writes this key.
  tools: z.unknown().optional(),
};

export const manifestSchema = mapping(
  z.discriminatedUnion('kind', [
    z.strictObject({ ...common, kind: z.literal('primitives-bundle') }),
    z.strictObject({
      ...common,
      kind: z.literal('chat-tools'),
      capabilities: z.array(z.enum(CAPABILITIES)).default([]),
      confinementMode: z.enum(['none', 'seatbelt', 'apparmor', 'docker']).optional(),
      dockerImage: z.string().optional(),
      defaultToolApproval: z.enum(['never', 'prompt', 'approve']).optional(),
    }),
  ]),
);

export type Manifest = z.infer<typeof manifestSchema>;
