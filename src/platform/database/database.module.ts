import { Module, type OnApplicationShutdown } from '@nestjs/common';
import { TypeOrmModule } from '@nestjs/typeorm';
import { AppConfig } from '../config/app-config.js';
import { readerOptions } from './data-source.js';
import { Setting } from './entities/setting.entity.js';
import { SettingsStore } from './settings.store.js';
import { WriteGate } from './write-gate.js';
import { Writer } from './writer.js';

@Module({
  providers: [
    {
      provide: Writer,
      inject: [AppConfig],
      useFactory: ({ cell }: AppConfig) => Writer.open(cell.database),
    },
  ],
  exports: [Writer],
})
class WriterModule {}

@Module({
  imports: [
    WriterModule,
    TypeOrmModule.forRootAsync({
      imports: [WriterModule],
      // Depends on the writer so that the schema exists before the reader opens.
      inject: [AppConfig, Writer],
      useFactory: ({ cell }: AppConfig) => ({
        ...readerOptions(cell.database),
        toRetry: () => false,
      }),
    }),
    TypeOrmModule.forFeature([Setting]),
  ],
  providers: [WriteGate, SettingsStore],
  exports: [WriteGate, SettingsStore],
})
export class DatabaseModule implements OnApplicationShutdown {
  constructor(
    private readonly gate: WriteGate,
    private readonly writer: Writer,
  ) {}

  async onApplicationShutdown(): Promise<void> {
    await this.gate.seal('the server is stopping');
    await this.writer.close();
  }
}
