import { DataSource } from 'typeorm';
import { loadConfig } from './src/platform/config/load-config.js';
import { writerOptions } from './src/platform/database/data-source.js';

/** For TypeORM's command line: `npm run migration -- migration:show`. */
export default new DataSource(writerOptions(loadConfig(process.env, 'command').cell.database));
