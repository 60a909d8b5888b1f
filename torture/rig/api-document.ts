import { Ajv, type ValidateFunction } from 'ajv';
import formats from 'ajv-formats';

// The parts of OpenAPI 3.0 that the server's document uses.

export interface Schema {
  $ref?: string;
  type?: string;
  format?: string;
  enum?: unknown[];
  example?: unknown;
  nullable?: boolean;
  properties?: Record<string, Schema>;
  required?: string[];
  items?: Schema;
  oneOf?: Schema[];
  anyOf?: Schema[];
  allOf?: Schema[];
  minimum?: number;
  maximum?: number;
  maxLength?: number;
}

interface Media {
  schema?: Schema;
  example?: unknown;
  examples?: Record<string, { value: unknown }>;
}

interface Operation {
  parameters?: { name: string; in: string; required?: boolean; schema?: Schema }[];
  requestBody?: { content: Record<string, Media> };
  responses: Partial<Record<string, { content?: Record<string, Media> }>>;
}

export interface Route extends Operation {
  method: string;
  path: string;
}

export interface Reply {
  status: number;
  type: string;
  /** A download's type follows its file, whatever the document calls it. */
  isDownload: boolean;
  text: string;
}

export interface OpenApi {
  paths: Record<string, Record<string, Operation>>;
  components: { schemas: Record<string, Schema> };
}

export class ApiDocument {
  readonly routes: Route[];
  private readonly ajv = new Ajv({ strict: false, formats: { binary: true } });
  private readonly validators = new Map<Schema, ValidateFunction>();

  constructor(private readonly document: OpenApi) {
    formats.default(this.ajv);
    this.routes = Object.entries(document.paths).flatMap(([path, item]) =>
      Object.entries(item).map(([method, operation]) => ({
        ...operation,
        method: method.toUpperCase(),
        path,
      })),
    );
  }

  resolve(schema: Schema): Schema {
    return this.document.components.schemas[schema.$ref?.split('/').at(-1) ?? ''] ?? schema;
  }

  /** How a reply departs from what the document says of its route. */
  mismatches({ responses }: Route, { status, type, isDownload, text }: Reply): string[] {
    const documented = responses[status];
    if (!documented) return [`status ${status} is not documented: ${text}`];
    if (!documented.content)
      return text === '' ? [] : [`the body of a ${status} is not documented`];
    if (isDownload) return [];
    const media = Object.entries(documented.content).find(
      ([name]) => name.split(';')[0] === type,
    )?.[1];
    if (!media) return [`a ${status} of type ${type} is not documented`];
    if (type !== 'application/json') return [];
    if (!media.schema) return [`a ${status} has no schema`];
    const validate = this.validatorOf(media.schema);
    return validate(JSON.parse(text))
      ? []
      : [`a ${status} does not fit its schema: ${this.ajv.errorsText(validate.errors)}`];
  }

  private validatorOf(schema: Schema): ValidateFunction {
    const validate =
      this.validators.get(schema) ??
      this.ajv.compile(toJsonSchema({ ...schema, components: this.document.components }));
    this.validators.set(schema, validate);
    return validate;
  }
}

/** Ajv reads `nullable` only beside `type`, and not as OpenAPI's tools do beside `allOf` or `enum`. */
function toJsonSchema(schema: object): object {
  const spellOutNull = (_key: string, value: Schema | null) => {
    if (value?.nullable !== true) return value;
    const { nullable, ...rest } = value;
    return { anyOf: [rest, { type: 'null' }] };
  };
  return JSON.parse(JSON.stringify(schema), spellOutNull) as object;
}
