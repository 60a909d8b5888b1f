import { join, relative } from 'node:path';
import type { z } from 'zod';
import { messageOf } from '../../engine/errors.js';
import {
  findFile,
  readDefinition,
  SIZE_LIMIT,
  yamlNames,
} from '../../platform/definitions/definition-file.js';
import type { RecordData } from '../seed/user-table.js';
import {
  customersSchema,
  manifestSchema,
  type PackManifest,
  packSchema,
  recordsSchema,
} from './pack.schemas.js';

/** The files of one pack. An error names the file, and the line or the field. */
export class PackSource {
  constructor(private readonly root: string) {}

  identity() {
    const path = findFile(this.root, yamlNames('pack'));
    if (!path) throw new Error('missing pack.yaml');
    return this.read(path, packSchema);
  }

  manifest(): PackManifest | undefined {
    const path = this.find('', yamlNames('manifest'));
    return path ? this.read(path, manifestSchema) : undefined;
  }

  customers() {
    const path = this.find('seed', yamlNames('customers'));
    return path ? this.read(path, customersSchema) : [];
  }

  /** @param convert Its errors are reported under the file's name too. */
  records(tableId: string, convert: (records: RecordData[]) => RecordData[]): RecordData[] {
    const path = this.find('seed/tables', [`${tableId}.json`, ...yamlNames(tableId)]);
    return path ? this.read(path, recordsSchema.transform(convert), SIZE_LIMIT.rows) : [];
  }

  /** A file in `overrides/` stands in for its namesake in `base/`. */
  private find(folder: string, names: string[]): string | undefined {
    const inLayer = (layer: string) => findFile(join(this.root, layer, folder), names);
    return inLayer('overrides') ?? inLayer('base');
  }

  private read<T>(path: string, schema: z.ZodType<T>, megabytes?: number): T {
    try {
      return readDefinition(path, schema, megabytes);
    } catch (error) {
      throw new Error(`${relative(this.root, path)}: ${messageOf(error)}`, { cause: error });
    }
  }
}
